package hadoopfile

import (
	"bytes"

	"example.com/millrace/agent/internal/compress"
)

// A blockBuffer holds uncompressed bytes until their block ends, and no memory after that.
type blockBuffer struct {
	data *bytes.Buffer // nil while it is empty
	// wasLarge is whether the last block was. If not, the next one borrows no buffer, since
	// thousands of quiet files would each hold one of the size that a busy file needs.
	wasLarge bool
}

// Write never fails.
func (b *blockBuffer) Write(p []byte) (int, error) { return b.add(p), nil }

func (b *blockBuffer) add(p []byte) int {
	switch {
	case len(p) == 0:
		return 0
	case b.data != nil:
	case b.wasLarge:
		b.data = compress.Borrow()
	default:
		b.data = new(bytes.Buffer)
	}
	b.data.Write(p)
	return len(p)
}

func (b *blockBuffer) size() int {
	if b.data == nil {
		return 0
	}
	return b.data.Len()
}

// compressTo appends one compressed stream to dst, and empties b.
func (b *blockBuffer) compressTo(dst *bytes.Buffer, codec *Codec) error {
	data := b.data
	b.wasLarge = b.size() >= blockSize/16
	b.data = nil
	if data == nil {
		return codec.compress(dst, nil)
	}
	if b.wasLarge {
		defer compress.Return(data)
	}
	return codec.compress(dst, data.Bytes())
}
