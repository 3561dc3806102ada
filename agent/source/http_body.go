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

	"example.com/millrace/agent/source/internal/jsonbatch"
)

// gzipCost is about the memory that decompressing takes, besides the result.
const gzipCost = 96 << 10

var gzipMagic = []byte{0x1f, 0x8b, 8}

// read turns a request into events. The blob handlers store what was sent, compressed or
// not, as Flume's do.
func (s *httpSource) read(w http.ResponseWriter, r *http.Request, memory *lease) (jsonbatch.Batch, error) {
	isBlob := s.handlerName == blobHandler || s.handlerName == morphlineHandler
	coding := contentCoding(r)
	body, decompressed, err := s.readBody(w, r, !isBlob && (coding == "gzip" || coding == "x-gzip"), memory)
	switch {
	case err != nil:
		return jsonbatch.Batch{}, err
	case isBlob, decompressed, len(body) == 0:
	case coding != "":
		// Flume ignores the header, so a sender may label its JSON with anything, such as a charset.
		if s.handlerName == jsonHandler {
			if batch, err := s.handler(r, body, memory); err == nil || !isCompression(coding) {
				return batch, err
			}
		}
		return jsonbatch.Batch{}, fmt.Errorf("%w: Content-Encoding is %.40q, and the body is not gzip: send gzip, or no such header", errMediaType, coding)
	case bytes.HasPrefix(body, gzipMagic):
		return jsonbatch.Batch{}, errors.New("the body is gzip: send it with Content-Encoding: gzip")
	}
	return s.handler(r, body, memory)
}

// contentCoding returns "" for a body that is sent as it is.
func contentCoding(r *http.Request) string {
	coding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ", "))
	if coding == "identity" {
		return ""
	}
	return coding
}

func isCompression(coding string) bool {
	return coding == "deflate" || coding == "zstd" || coding == "snappy" || coding == "br"
}

// readBody limits the body to the request size, both as it is sent and decompressed.
func (s *httpSource) readBody(w http.ResponseWriter, r *http.Request, mayBeGzip bool, memory *lease) (body []byte, decompressed bool, err error) {
	size := s.requestSize
	if r.ContentLength > int64(size) {
		return nil, false, s.tooLarge()
	}
	if r.ContentLength >= 0 {
		size = int(r.ContentLength)
	}
	var in io.Reader = http.MaxBytesReader(w, r.Body, int64(size))
	if mayBeGzip {
		in, decompressed, err = gunzip(in, memory)
	}
	if decompressed {
		size = s.requestSize
		in = http.MaxBytesReader(w, io.NopCloser(in), int64(size))
	}
	if err == nil {
		body, err = memory.read(in, size)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, false, s.tooLarge()
	}
	if err != nil {
		return nil, false, fmt.Errorf("reading the body: %w", err)
	}
	return body, decompressed, nil
}

func (s *httpSource) tooLarge() error {
	return fmt.Errorf("%w: the limit is %d bytes, before and after any decompression", errTooLarge, s.requestSize)
}

// gunzip returns the content of in, which it decompresses if it begins as gzip does.
func gunzip(in io.Reader, memory *lease) (content io.Reader, isGzip bool, err error) {
	buffered := bufio.NewReader(in)
	start, err := buffered.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	if !bytes.Equal(start, gzipMagic) {
		return buffered, false, nil
	}
	if err := memory.Take(gzipCost); err != nil {
		return nil, false, err
	}
	content, err = gzip.NewReader(buffered)
	return content, err == nil, err
}
