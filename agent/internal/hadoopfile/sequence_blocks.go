package hadoopfile

import (
	"fmt"

	"example.com/millrace/agent/internal/compress"
	"example.com/millrace/event"
)

// The parts of a block, in the file's order. Each is compressed by itself.
const (
	keyLengths = iota
	keys
	valueLengths
	values
	blockParts
)

// A blockEncoder writes a SequenceFile with BLOCK compression.
type blockEncoder struct {
	sequence
	codec   *Codec
	records int
	parts   [blockParts]blockBuffer
	scratch [keySize]byte
}

func (b *blockEncoder) Encode(e *event.Event) error {
	if err := checkSize(e); err != nil {
		return err
	}
	b.records++
	b.parts[keyLengths].add(appendVInt(b.scratch[:0], keySize))
	b.parts[keys].add(appendKey(b.scratch[:0], e))
	prefix := b.parts[values].add(b.appendBodyLength(b.scratch[:0], e))
	b.parts[values].add(e.Body)
	b.parts[valueLengths].add(appendVInt(b.scratch[:0], prefix+len(e.Body)))
	return b.flushIfFull()
}

func (b *blockEncoder) flushIfFull() error {
	if b.parts[keys].size()+b.parts[values].size() < blockSize {
		return nil
	}
	return b.Flush()
}

// Flush ends the block, if it has any records.
func (b *blockEncoder) Flush() error {
	if b.records == 0 {
		return nil
	}
	block, packed := compress.Borrow(), compress.Borrow()
	defer compress.Return(block)
	defer compress.Return(packed)
	block.Write(b.sync[:])
	block.Write(appendVInt(b.scratch[:0], b.records))
	b.records = 0
	for i := range b.parts {
		packed.Reset()
		if err := b.parts[i].compressTo(packed, b.codec); err != nil {
			return fmt.Errorf("compressing a block: %w", err)
		}
		block.Write(appendVInt(b.scratch[:0], packed.Len()))
		block.Write(packed.Bytes())
	}
	_, err := block.WriteTo(b.w)
	return err
}
