package hadoopfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"

	"example.com/millrace/agent/internal/compress"
)

// frameSize is the most that one frame holds. Hadoop's Snappy and LZ4 readers
// need a frame to fit in 256 KiB, both before and after compression.
const frameSize = 128 << 10

// framed wraps a block codec in the frames of Hadoop's
// BlockCompressorStream: the plain length, the compressed length and the block.
// It writes no empty frame, which a reader would treat as the end of the file.
func framed(appendBlock func(dst, block []byte) ([]byte, error)) compress.Func {
	return func(dst *bytes.Buffer, data []byte) error {
		const lengths = 8
		for block := range slices.Chunk(data, frameSize) {
			dst.Grow(lengths + lz4.CompressBlockBound(len(block)))
			frame, err := appendBlock(dst.AvailableBuffer()[:lengths], block)
			if err != nil {
				return err
			}
			binary.BigEndian.PutUint32(frame, uint32(len(block)))
			binary.BigEndian.PutUint32(frame[4:], uint32(len(frame)-lengths))
			dst.Write(frame)
		}
		return nil
	}
}

// unframed reverses [framed]. decodeBlock returns how much of plain it has filled.
func unframed(decodeBlock func(block, plain []byte) (int, error)) func() compress.Decoder {
	return func() compress.Decoder {
		plain, block := make([]byte, frameSize), make([]byte, 2*frameSize)
		return compress.EachPart(func(dst io.Writer, src *bufio.Reader) error {
			var lengths struct{ Plain, Block uint32 }
			if err := binary.Read(src, binary.BigEndian, &lengths); err != nil {
				return err
			}
			if lengths.Plain > frameSize || lengths.Block > 2*frameSize {
				return errCorruptFrame
			}
			if _, err := io.ReadFull(src, block[:lengths.Block]); err != nil {
				return err
			}
			n, err := decodeBlock(block[:lengths.Block], plain[:lengths.Plain])
			if err != nil || n != int(lengths.Plain) {
				return errors.Join(errCorruptFrame, err)
			}
			_, err = dst.Write(plain[:n])
			return err
		})
	}
}

var errCorruptFrame = errors.New("a compressed frame is corrupt")

func decodeSnappy(block, plain []byte) (int, error) {
	n, err := s2.DecodedLen(block)
	if err == nil && n == len(plain) {
		_, err = s2.Decode(plain, block)
	}
	return n, err
}

func appendSnappy(dst, block []byte) ([]byte, error) {
	return append(dst, s2.EncodeSnappy(dst[len(dst):cap(dst)], block)...), nil
}

var lz4Compressors = sync.Pool{New: func() any { return new(lz4.Compressor) }}

func appendLZ4(dst, block []byte) ([]byte, error) {
	c := lz4Compressors.Get().(*lz4.Compressor)
	defer lz4Compressors.Put(c)
	// With less capacity than this, a block that does not shrink is not written.
	dst = slices.Grow(dst, lz4.CompressBlockBound(len(block)))
	n, err := c.CompressBlock(block, dst[len(dst):cap(dst)])
	return dst[:len(dst)+n], err
}
