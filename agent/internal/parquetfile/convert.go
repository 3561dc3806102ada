package parquetfile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	parquetcompress "github.com/parquet-go/parquet-go/compress"

	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/compress"
)

const (
	// rowGroupSize is the size of the rows in one row group, before encoding and
	// compression. A writer holds one compressed row group.
	rowGroupSize = 32 << 20
	// batchSize is the size of the rows that go to the columns' writers at once.
	batchSize = 32 << 10
	// pageMemory is shared by the columns' unfinished pages, and again by their dictionaries.
	pageMemory               = 2 << 20
	minPageSize, maxPageSize = 16 << 10, 128 << 10
	// valueOverhead is at least what the library adds to a string in a page.
	valueOverhead = 16
)

// conversions bounds the memory of all Parquet writers in the process.
var conversions = make(background.Semaphore, 2)

// A Codec compresses pages.
type Codec = parquetcompress.Codec

// The codecs that every reader of Parquet has.
var (
	Snappy    Codec = fastSnappy{&parquet.Snappy}
	Gzip      Codec = sharedCodec{&parquet.Gzip, compress.Gzip}
	Zstandard Codec = sharedCodec{&parquet.Zstd, compress.Zstandard}
)

// A fastSnappy does not search as hard as the library's.
type fastSnappy struct{ Codec }

func (fastSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// A sharedCodec uses the agent's pools of compressors, which need less memory.
type sharedCodec struct {
	Codec
	compress compress.Func
}

func (c sharedCodec) Encode(dst, src []byte) ([]byte, error) {
	packed := bytes.NewBuffer(dst[:0])
	err := c.compress(packed, src)
	return packed.Bytes(), err
}

// An orderedGroup keeps its fields in order, where a [parquet.Group] sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func newSchema(columns []column) *parquet.Schema {
	root := orderedGroup{Group: parquet.Group{}}
	for _, c := range columns {
		node := c.node
		if c.source != fromAllHeaders {
			node = parquet.Optional(node)
		}
		root.Group[c.name] = node
		root.fields = append(root.fields, parquet.Group{c.name: node}.Fields()...)
	}
	return parquet.NewSchema("event", root)
}

// Convert writes the Parquet file for all that one encoder has written.
func (f *Format) Convert(ctx context.Context, dst io.Writer, rows io.Reader) error {
	if err := conversions.Acquire(ctx); err != nil {
		return err
	}
	defer conversions.Release()
	pageSize := min(max(pageMemory/len(f.columns), minPageSize), maxPageSize)
	c := conversion{Format: f, pageSize: pageSize, rows: bufio.NewReaderSize(rows, batchSize), writer: parquet.NewGenericWriter[any](dst, f.schema,
		parquet.Compression(f.codec), parquet.PageBufferSize(pageSize), parquet.DictionaryMaxBytes(int64(pageSize)),
		// Older readers know only these pages and this encoding.
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain),
		// The page index has the same statistics, without copies of long values.
		parquet.DataPageStatistics(false),
	)}
	c.leaves = make([]leafColumn, len(c.writer.ColumnWriters()))
	for groupSize := 0; ctx.Err() == nil; {
		if err := c.readBatch(); err != nil {
			return fmt.Errorf("cannot read staged rows: %w", err)
		}
		if len(c.batch) == 0 {
			return c.writer.Close()
		}
		err := c.writeBatch()
		groupSize += len(c.batch)
		if err == nil && groupSize >= rowGroupSize {
			groupSize, err = 0, c.writer.Flush()
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// A conversion makes one file.
type conversion struct {
	*Format
	rows     *bufio.Reader
	writer   *parquet.GenericWriter[any]
	batch    []byte // the cells of whole rows
	leaves   []leafColumn
	pageSize int
}

// A leafColumn is one of the writer's columns.
type leafColumn struct {
	values      []parquet.Value // of the batch
	stringBytes int             // in the current page
}

// readBatch leaves the batch empty after the last row.
func (c *conversion) readBatch() error {
	c.batch = c.batch[:0]
	var head [rowLengthSize]byte
	for len(c.batch) < batchSize {
		_, err := io.ReadFull(c.rows, head[:])
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		start, length := len(c.batch), int(binary.LittleEndian.Uint32(head[:]))
		c.batch = slices.Grow(c.batch, length)[:start+length]
		if _, err := io.ReadFull(c.rows, c.batch[start:]); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversion) writeBatch() error {
	for cells := c.batch; len(cells) > 0; {
		leaf := 0
		for i := range c.columns {
			var value []byte
			value, cells = cutCell(cells)
			switch column := &c.columns[i]; {
			case column.source == fromAllHeaders:
				c.addHeaders(leaf, value)
				leaf++
			case value == nil:
				c.add(leaf, parquet.NullValue(), 0, 0)
			default:
				c.add(leaf, column.kind.Value(value), 0, 1)
			}
			leaf++
		}
	}
	for i, w := range c.writer.ColumnWriters() {
		if err := c.leaves[i].writeTo(w, c.pageSize); err != nil {
			return err
		}
	}
	return nil
}

// writeTo ends a page by the size of its strings. The library counts only their indexes in
// the dictionary, and limits the dictionary only between pages.
func (l *leafColumn) writeTo(w *parquet.ColumnWriter, pageSize int) error {
	_, err := w.WriteRowValues(l.values)
	l.values = l.values[:0]
	if err != nil || l.stringBytes < pageSize {
		return err
	}
	l.stringBytes = 0
	return w.Flush()
}

// addHeaders adds a map, which has one column for its keys and the next for its values.
func (c *conversion) addHeaders(leaf int, cells []byte) {
	if len(cells) == 0 {
		c.add(leaf, parquet.NullValue(), 0, 0)
		c.add(leaf+1, parquet.NullValue(), 0, 0)
	}
	for repetition := 0; len(cells) > 0; repetition = 1 {
		var key, value []byte
		key, cells = cutCell(cells)
		value, cells = cutCell(cells)
		c.add(leaf, parquet.ByteArrayValue(key), repetition, 1)
		c.add(leaf+1, parquet.ByteArrayValue(value), repetition, 1)
	}
}

func (c *conversion) add(leaf int, v parquet.Value, repetition, definition int) {
	l := &c.leaves[leaf]
	l.values = append(l.values, v.Level(repetition, definition, leaf))
	if v.Kind() == parquet.ByteArray {
		l.stringBytes += len(v.ByteArray()) + valueOverhead
	}
}
