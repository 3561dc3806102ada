package serializer

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"example.com/millrace/agent/internal/compress"
	"example.com/millrace/config"
)

// containerSettings are the keys of a serializer that writes Avro containers.
type containerSettings struct {
	blockSize int
	codec     ocf.CodecName
}

func (s *containerSettings) Keys() []config.Key {
	names := []config.Option[ocf.CodecName]{config.Choice(ocf.Null)}
	for _, name := range slices.Sorted(maps.Keys(compressors)) {
		names = append(names, config.Choice(name))
	}
	return []config.Key{
		config.Size(&s.blockSize, "syncIntervalBytes", "The size before compression at which a block ends.").
			Default(2048000).Min(32).Max(1 << 30),
		config.Enum(&s.codec, "compressionCodec", "The compression of each block.", names...).Default(ocf.Null),
	}
}

// A container is an Avro container file being written. It frames the blocks
// itself, because an [ocf.Encoder] cannot be given bzip2 or xz, and makes a new
// deflater for each block.
type container struct {
	w         io.Writer
	blockSize int
	compress  compress.Func // nil for none
	marker    [16]byte

	block      []byte // encoded records
	records    int64
	compressed bytes.Buffer
}

func (s *containerSettings) newContainer(w io.Writer, schema string) (*container, error) {
	c := &container{w: w, blockSize: s.blockSize, compress: compressors[s.codec]}
	_, _ = rand.Read(c.marker[:]) // never fails
	err := avro.NewEncoderForSchema(ocf.HeaderSchema, w).Encode(ocf.Header{
		Magic: [4]byte{'O', 'b', 'j', 1},
		Meta:  map[string][]byte{"avro.schema": []byte(schema), "avro.codec": []byte(s.codec)},
		Sync:  c.marker,
	})
	return c, err
}

// endRecord must be called after each record is appended to c.block.
func (c *container) endRecord() error {
	c.records++
	if len(c.block) < c.blockSize {
		return nil
	}
	return c.Flush()
}

// Flush ends the block, if it has any records.
func (c *container) Flush() error {
	if c.records == 0 {
		return nil
	}
	data := c.block
	if c.compress != nil {
		c.compressed.Reset()
		if err := c.compress(&c.compressed, c.block); err != nil {
			return fmt.Errorf("compressing a block: %w", err)
		}
		data = c.compressed.Bytes()
	}
	counts := binary.AppendVarint(binary.AppendVarint(nil, c.records), int64(len(data)))
	c.block, c.records = c.block[:0], 0
	for _, part := range [][]byte{counts, data, c.marker[:]} {
		if _, err := c.w.Write(part); err != nil {
			return err
		}
	}
	return nil
}
