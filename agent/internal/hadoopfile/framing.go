package hadoopfile

import (
	"bytes"
	"encoding/binary"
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
