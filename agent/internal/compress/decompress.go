package compress

import (
	"bufio"
	"errors"
	"io"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// A Decoder writes the content of all the streams in src to dst. It keeps its memory from
// one call to the next, so it is not safe for concurrent use.
type Decoder func(dst io.Writer, src *bufio.Reader) error

// NewGzipDecoder reverses [Gzip].
func NewGzipDecoder() Decoder { return reusing(new(gzip.Reader)) }

// NewZlibDecoder reverses [Zlib].
func NewZlibDecoder() Decoder {
	var r io.ReadCloser
	buffer := make([]byte, 32<<10)
	return EachPart(func(dst io.Writer, src *bufio.Reader) (err error) {
		if r == nil {
			r, err = zlib.NewReader(src)
		} else {
			err = r.(zlib.Resetter).Reset(src, nil)
		}
		if err == nil {
			_, err = io.CopyBuffer(dst, r, buffer)
		}
		return err
	})
}

// NewBzip2Decoder reverses [Bzip2].
func NewBzip2Decoder() Decoder {
	r, _ := bzip2.NewReader(nil, nil) // it never fails
	return reusing(r)
}

// NewZstandardDecoder reverses [Zstandard].
func NewZstandardDecoder() Decoder {
	r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // so it has no goroutines to close
	return reusing(r)
}

// A streamReader reads any number of concatenated streams.
type streamReader interface {
	io.Reader
	Reset(io.Reader) error
}

func reusing(r streamReader) Decoder {
	return func(dst io.Writer, src *bufio.Reader) error {
		if err := r.Reset(src); err != nil {
			return err
		}
		_, err := io.Copy(dst, r)
		return err
	}
}

// EachPart repeats decodeOne until its input ends.
func EachPart(decodeOne Decoder) Decoder {
	return func(dst io.Writer, src *bufio.Reader) error {
		for {
			_, err := src.Peek(1)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				err = decodeOne(dst, src)
			}
			if err != nil {
				return err
			}
		}
	}
}
