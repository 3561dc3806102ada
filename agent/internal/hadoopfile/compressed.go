package hadoopfile

import (
	"fmt"
	"io"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/compress"
	"example.com/millrace/event"
)

// blockSize is how much is buffered before it is compressed without a flush. It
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
	out := &compressedEncoder{w: w, codec: c.codec}
	inner, err := c.Serializer.NewEncoder(&out.plain)
	if err != nil {
		return nil, err
	}
	out.inner = inner
	return out, nil
}

// A compressedEncoder buffers the output of inner, and writes it to w as compressed streams.
type compressedEncoder struct {
	inner       component.Encoder
	w           io.Writer
	codec       *Codec
	plain       blockBuffer
	wroteStream bool
}

// Encode ends streams only between events, so that in a truncated file each complete
// stream holds only complete events.
func (c *compressedEncoder) Encode(e *event.Event) error {
	if err := c.inner.Encode(e); err != nil {
		return err
	}
	return c.endFullStream()
}

func (c *compressedEncoder) endFullStream() error {
	if c.plain.size() < blockSize {
		return nil
	}
	return c.endStream()
}

func (c *compressedEncoder) Flush() error {
	if err := c.inner.Flush(); err != nil {
		return err
	}
	return c.endStream()
}

// endStream writes an empty stream only at the start of the file, since a gzip file needs
// at least one member.
func (c *compressedEncoder) endStream() error {
	if c.wroteStream && c.plain.size() == 0 {
		return nil
	}
	c.wroteStream = true
	packed := compress.Borrow()
	defer compress.Return(packed)
	if err := c.plain.compressTo(packed, c.codec); err != nil {
		return fmt.Errorf("compressing: %w", err)
	}
	_, err := packed.WriteTo(c.w)
	return err
}
