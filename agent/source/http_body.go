package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"example.com/millrace/agent/source/internal/jsonbatch"
)

const (
	// gzipCost is about the memory that decompressing takes, besides the result.
	gzipCost = 96 << 10
	// zstdWindow is the most that HTTP allows (RFC 9659). The decoder holds up to two.
	zstdWindow = 8 << 20
)

var (
	gzipMagic = []byte{0x1f, 0x8b, 8}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// read turns a request into events. The blob handlers store what was sent, compressed or
// not, as Flume's do.
func (s *httpSource) read(w http.ResponseWriter, r *http.Request, memory *lease) (jsonbatch.Batch, error) {
	coding := contentCoding(r)
	body, decompressed, err := s.readBody(w, r.Body, r.ContentLength, !s.isBlob() && canDecompress(coding), memory)
	switch {
	case err != nil:
		return jsonbatch.Batch{}, err
	case s.isBlob(), decompressed, len(body) == 0:
	case coding != "":
		// Flume ignores the header, so a sender may label its JSON with anything, such as a charset.
		if s.handler == jsonHandler {
			if batch, err := s.toEvents(r, body, memory); err == nil || !isOtherCompression(coding) {
				return batch, err
			}
		}
		return jsonbatch.Batch{}, fmt.Errorf("%w: Content-Encoding is %.40q, and the body is not gzip or zstd: compress the body with gzip or zstd, or leave out Content-Encoding", errMediaType, coding)
	case bytes.HasPrefix(body, gzipMagic):
		return jsonbatch.Batch{}, errors.New("the body is gzip: send it with Content-Encoding: gzip")
	}
	return s.toEvents(r, body, memory)
}

// contentCoding returns "" for a body that is sent as it is.
func contentCoding(r *http.Request) string {
	coding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ", "))
	if coding == "identity" {
		return ""
	}
	return coding
}

func canDecompress(coding string) bool {
	return coding == "gzip" || coding == "x-gzip" || coding == "zstd"
}

func isOtherCompression(coding string) bool {
	return coding == "deflate" || coding == "snappy" || coding == "br"
}

// readBody limits the body to the request size, both as it is sent and decompressed. length
// is negative if it is not known.
func (p *httpPort) readBody(w http.ResponseWriter, in io.Reader, length int64, isCompressed bool, memory *lease) (body []byte, decompressed bool, err error) {
	size := p.requestSize
	if length > int64(size) {
		return nil, false, p.tooLarge()
	}
	if length >= 0 {
		size = int(length)
	}
	in = http.MaxBytesReader(w, io.NopCloser(in), int64(size))
	if isCompressed {
		in, decompressed, err = decompress(in, memory)
	}
	if decompressed {
		size = p.requestSize
		in = http.MaxBytesReader(w, io.NopCloser(in), int64(size))
	}
	if err == nil {
		body, err = memory.read(in, size)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, false, p.tooLarge()
	}
	if err != nil {
		return nil, false, fmt.Errorf("reading the body: %w", err)
	}
	return body, decompressed, nil
}

func (p *httpPort) tooLarge() error {
	return fmt.Errorf("%w: the limit is %d bytes, before and after any decompression", errTooLarge, p.requestSize)
}

// decompress returns the content of in, which it decompresses if it begins as gzip or zstd does.
func decompress(in io.Reader, memory *lease) (content io.Reader, decompressed bool, err error) {
	buffered := bufio.NewReader(in)
	start, err := buffered.Peek(len(zstdMagic))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
	case bytes.HasPrefix(start, gzipMagic):
		err = memory.Take(gzipCost)
		if err == nil {
			content, err = gzip.NewReader(buffered)
		}
	case bytes.HasPrefix(start, zstdMagic):
		err = memory.Take(2 * zstdWindow)
		if err == nil {
			// With a concurrency of 1 it starts no goroutine, and so needs no Close.
			content, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
		}
	default:
		return buffered, false, nil
	}
	return content, err == nil, err
}
