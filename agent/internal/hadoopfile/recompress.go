package hadoopfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

// A Recompressor is a serializer whose files compress poorly if they are flushed often.
type Recompressor interface {
	// Recompress writes the content of a file of this serializer again, in large blocks.
	Recompress(dst io.Writer, file io.Reader) error
}

// Recompress implements [Recompressor].
func (c compressed) Recompress(dst io.Writer, file io.Reader) error {
	out := &compressedEncoder{w: dst, codec: c.codec}
	if err := c.codec.newDecoder()(blockWriter{out}, bufio.NewReader(file)); err != nil {
		return err
	}
	return out.endStream()
}

// A blockWriter ends a stream after each block, even within an event. That is safe in a
// file that is never truncated.
type blockWriter struct{ out *compressedEncoder }

func (w blockWriter) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, blockSize) {
		w.out.plain.add(part)
		if err := w.out.endFullStream(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// A blockSequenceFile is a SequenceFile with a codec.
type blockSequenceFile struct{ sequenceFile }

// Recompress implements [Recompressor]. Each part of a block is a list with no header, so
// two blocks are merged by joining their parts.
func (s blockSequenceFile) Recompress(dst io.Writer, file io.Reader) error {
	var header bytes.Buffer
	encoder, err := s.NewEncoder(&header)
	if err != nil {
		return err
	}
	out, in := encoder.(*blockEncoder), bufio.NewReader(file)
	out.w = dst
	if _, err := in.Discard(header.Len()); err != nil { // only its marker differs
		return err
	}
	if _, err := header.WriteTo(dst); err != nil {
		return err
	}
	decode, part := s.codec.newDecoder(), bufio.NewReader(nil)
	for {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return out.Flush()
		}
		if _, err := in.Discard(len(out.sync)); err != nil {
			return err
		}
		records, err := readLength(in)
		if err != nil {
			return err
		}
		out.records += records
		for i := range out.parts {
			size, err := readLength(in)
			if err != nil {
				return err
			}
			packed := &io.LimitedReader{R: in, N: int64(size)}
			part.Reset(packed)
			if err := decode(&out.parts[i], part); err != nil {
				return err
			}
			if packed.N > 0 {
				return io.ErrUnexpectedEOF
			}
		}
		if err := out.flushIfFull(); err != nil {
			return err
		}
	}
}

// readLength reverses [appendVInt].
func readLength(in io.ByteReader) (n int, err error) {
	first, err := in.ReadByte()
	if err != nil || first <= 127 {
		return int(first), err
	}
	size := -112 - int(int8(first))
	if size < 1 || size > 4 {
		return 0, errors.New("a length in the SequenceFile is out of range")
	}
	for range size {
		next, err := in.ReadByte()
		if err != nil {
			return 0, err
		}
		n = n<<8 | int(next)
	}
	return n, nil
}
