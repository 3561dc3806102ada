package hadoopfile

import (
	"bytes"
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
	parts   [blockParts]*bytes.Buffer // borrowed while there are records
	scratch [keySize]byte
}

func (b *blockEncoder) Encode(e *event.Event) error {
	if err := checkSize(e); err != nil {
		return err
	}
	b.addRecords(1)
	b.parts[keyLengths].WriteByte(keySize)
	b.parts[keys].Write(appendKey(b.scratch[:0], e))
	prefix, _ := b.parts[values].Write(b.appendBodyLength(b.scratch[:0], e))
	b.parts[values].Write(e.Body)
	b.parts[valueLengths].Write(appendVInt(b.scratch[:0], prefix+len(e.Body)))
	return b.flushIfFull()
}

func (b *blockEncoder) addRecords(n int) {
	if b.parts[keys] == nil {
		for i := range b.parts {
			b.parts[i] = compress.Borrow()
		}
	}
	b.records += n
}

func (b *blockEncoder) flushIfFull() error {
	if b.parts[keys].Len()+b.parts[values].Len() < blockSize {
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
	for i, part := range b.parts {
		packed.Reset()
		if err := b.codec.compress(packed, part.Bytes()); err != nil {
			return fmt.Errorf("compressing a block: %w", err)
		}
		compress.Return(part)
		b.parts[i] = nil
		block.Write(appendVInt(b.scratch[:0], packed.Len()))
		block.Write(packed.Bytes())
	}
	_, err := block.WriteTo(b.w)
	return err
}
