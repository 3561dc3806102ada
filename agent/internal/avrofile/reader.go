// Package avrofile splits an Avro container file into its encoded records.
//
// The file is not trusted. Memory is proportional to the bytes actually present, up to
// a limit for each block, and time to the size of the blocks.
package avrofile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"example.com/millrace/internal/rpc/wire"
)

const (
	maxHeaderSize = 4 << 20
	maxBlockSize  = 64 << 20 // as stored, and again once decompressed

	magic    = "Obj\x01"
	syncSize = 16
)

var errTruncated = errors.New("the file is truncated")

// A Reader reads the records of one container.
type Reader struct {
	Schema *Schema

	metadata   map[string]string
	sync       []byte
	decompress func(block []byte) ([]byte, error)

	file *io.SectionReader
	in   *bufio.Reader

	blockAt      int64 // of the sync marker before the current block
	count, taken int64 // records of that block
	block        scanner
}

// NewReader reads the header of src. Records start at the first block if offset is 0, and
// otherwise after the sync marker at offset.
func NewReader(src io.ReaderAt, offset int64) (*Reader, error) {
	r := &Reader{file: io.NewSectionReader(src, 0, math.MaxInt64), metadata: map[string]string{}}
	r.in = bufio.NewReaderSize(r.file, 64<<10)
	if err := r.readHeader(); err != nil {
		return nil, fmt.Errorf("reading the Avro header: %w", err)
	}
	if offset == 0 {
		return r, nil
	}
	if _, err := r.file.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	r.in.Reset(r.file)
	if err := r.readSync(); err != nil {
		return nil, fmt.Errorf("resuming at offset %d: %w", offset, err)
	}
	return r, nil
}

// Metadata returns the value of one of the header's keys.
func (r *Reader) Metadata(key string) string { return r.metadata[key] }

// Position returns an offset for [NewReader], and how many records from there
// have been returned.
func (r *Reader) Position() (offset, records int64) { return r.blockAt, r.taken }

// Next returns a record, which is valid until the next call, or [io.EOF].
func (r *Reader) Next() ([]byte, error) {
	for r.taken == r.count {
		if err := r.block.Finish(); err != nil {
			return nil, r.inBlock(err)
		}
		if _, err := r.in.Peek(1); err != nil {
			return nil, err
		}
		if err := r.readBlock(); err != nil {
			return nil, r.inBlock(err)
		}
	}
	rest := r.block.Rest()
	r.block.skip(r.Schema.root, 0)
	if r.block.Err() != nil {
		return nil, r.inBlock(r.block.Err())
	}
	r.taken++
	return rest[:len(rest)-len(r.block.Rest())], nil
}

func (r *Reader) inBlock(err error) error {
	return fmt.Errorf("reading the Avro block at offset %d: %w", r.blockAt+syncSize, err)
}

func (r *Reader) readHeader() error {
	start, err := r.read(int64(len(magic)))
	if err != nil {
		return err
	}
	if string(start) != magic {
		return errors.New("not an Avro container file")
	}
	if err := r.readMetadata(); err != nil {
		return err
	}
	if r.sync, err = r.read(syncSize); err != nil {
		return err
	}
	codec := r.metadata["avro.codec"]
	r.decompress = decompressors[cmp.Or(codec, "null")]
	if r.decompress == nil {
		return fmt.Errorf("unknown codec %s", wire.Quote(codec))
	}
	r.Schema, err = ParseSchema([]byte(r.metadata["avro.schema"]))
	return err
}

func (r *Reader) readMetadata() error {
	for {
		count, err := r.long()
		if err != nil || count == 0 {
			return err
		}
		if count < 0 { // the size in bytes follows
			if _, err := r.long(); err != nil {
				return err
			}
		}
		for range max(count, -count) {
			var pair [2][]byte
			for i := range pair {
				if pair[i], err = r.sized(maxHeaderSize - r.offset()); err != nil {
					return err
				}
			}
			r.metadata[string(pair[0])] = string(pair[1])
		}
	}
}

func (r *Reader) readBlock() error {
	r.blockAt = r.offset() - syncSize
	count, err := r.long()
	if err != nil {
		return err
	}
	if count < 0 {
		return fmt.Errorf("invalid count of %d records", count)
	}
	data, err := r.sized(maxBlockSize)
	if err != nil {
		return err
	}
	if err := r.readSync(); err != nil {
		return err
	}
	data, err = r.decompress(data)
	if errors.Is(err, io.EOF) {
		return errTruncated // io.EOF would be mistaken for the end of the file
	} else if err != nil {
		return err
	}
	r.count, r.taken, r.block = count, 0, newScanner(data)
	return nil
}

func (r *Reader) readSync() error {
	marker, err := r.read(syncSize)
	if err == nil && !bytes.Equal(marker, r.sync) {
		return errors.New("wrong sync marker")
	}
	return err
}

func (r *Reader) offset() int64 {
	at, _ := r.file.Seek(0, io.SeekCurrent) // it cannot fail
	return at - int64(r.in.Buffered())
}

func (r *Reader) long() (int64, error) {
	n, err := binary.ReadVarint(r.in)
	return n, truncated(err)
}

// sized reads a length of at most limit, and that many bytes.
func (r *Reader) sized(limit int64) ([]byte, error) {
	size, err := r.long()
	if err != nil {
		return nil, err
	}
	if size < 0 || size > limit {
		return nil, fmt.Errorf("invalid length of %d bytes; the limit is %d", size, max(limit, 0))
	}
	return r.read(size)
}

func (r *Reader) read(size int64) ([]byte, error) {
	if size <= int64(r.in.Size()) {
		data := make([]byte, size)
		_, err := io.ReadFull(r.in, data)
		return data, truncated(err)
	}
	data, err := io.ReadAll(io.LimitReader(r.in, size))
	if err == nil && int64(len(data)) < size {
		err = errTruncated
	}
	return data, err
}

func truncated(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errTruncated
	}
	return err
}
