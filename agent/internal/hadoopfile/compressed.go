package hadoopfile

import (
	"bytes"
	"fmt"
	"io"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/compress"
	"example.com/millrace/event"
)

// blockSize is how much is gathered before it is compressed without a flush. It
// is the default of Hadoop's io.seqfile.compress.blocksize.
const blockSize = 1_000_000

// Compressed returns a serializer that passes inner's bytes through codec. Each
// flush ends one compressed stream, and the next event begins another.
func Compressed(codec *Codec, inner component.Serializer) component.Serializer {
	return compressed{inner, codec}
}

type compressed struct {
	component.Serializer
	codec *Codec
}

func (c compressed) Differences() component.Differences { return component.DifferencesOf(c.Serializer) }

func (c compressed) NewEncoder(w io.Writer) (component.Encoder, error) {
	out := &streams{w: w, codec: c.codec}
	inner, err := c.Serializer.NewEncoder(out)
	if err != nil {
		return nil, err
	}
	return &compressedEncoder{inner, out}, nil
}

type compressedEncoder struct {
	inner component.Encoder
	out   *streams
}

// Encode ends streams only between events, so that the whole streams of a file
// that was cut short hold whole events.
func (c *compressedEncoder) Encode(e *event.Event) error {
	if err := c.inner.Encode(e); err != nil {
		return err
	}
	if c.out.plain == nil || c.out.plain.Len() < blockSize {
		return nil
	}
	return c.out.end()
}

func (c *compressedEncoder) Flush() error {
	if err := c.inner.Flush(); err != nil {
		return err
	}
	return c.out.end()
}

// streams gathers bytes, and writes them to w as compressed streams.
type streams struct {
	w     io.Writer
	codec *Codec
	plain *bytes.Buffer // nil while there are none
	begun bool
}

func (s *streams) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if s.plain == nil {
		s.plain = compress.Borrow()
	}
	return s.plain.Write(p)
}

// end writes an empty stream only as the first: a gzip file needs a member.
func (s *streams) end() error {
	var plain []byte
	if s.plain != nil {
		defer compress.Return(s.plain)
		plain, s.plain = s.plain.Bytes(), nil
	} else if s.begun {
		return nil
	}
	s.begun = true
	packed := compress.Borrow()
	defer compress.Return(packed)
	if err := s.codec.compress(packed, plain); err != nil {
		return fmt.Errorf("compressing: %w", err)
	}
	_, err := packed.WriteTo(s.w)
	return err
}
