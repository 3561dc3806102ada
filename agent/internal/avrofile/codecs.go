package avrofile

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

var errTooLarge = fmt.Errorf("larger than %d bytes when decompressed", maxBlockSize)

// decompressors return the content of a block, by the name of its codec.
var decompressors = map[string]func(block []byte) ([]byte, error){
	"null": func(block []byte) ([]byte, error) { return block, nil },
	"deflate": func(block []byte) ([]byte, error) {
		return readBounded(flate.NewReader(bytes.NewReader(block)), maxBlockSize)
	},
	"bzip2": func(block []byte) ([]byte, error) {
		return readBounded(bzip2.NewReader(bytes.NewReader(block)), maxBlockSize)
	},
	"snappy":    decompressSnappy,
	"xz":        decompressXZ,
	"zstandard": decompressZstandard,
}

func readBounded(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, errTooLarge
	}
	return data, err
}

func decompressSnappy(block []byte) ([]byte, error) {
	end := len(block) - crc32.Size
	if end < 0 {
		return nil, errTruncated
	}
	// Snappy expands 3 bytes to at most 64.
	switch size, err := snappy.DecodedLen(block[:end]); {
	case err != nil || size/22 > end:
		return nil, snappy.ErrCorrupt
	case size > maxBlockSize:
		return nil, errTooLarge
	}
	data, err := snappy.Decode(nil, block[:end])
	if err == nil && crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(block[end:]) {
		return nil, errors.New("wrong checksum")
	}
	return data, err
}

func decompressXZ(block []byte) ([]byte, error) {
	r, err := xz.ReaderConfig{DictCap: maxBlockSize}.NewReader(bytes.NewReader(block))
	if err != nil {
		return nil, err
	}
	return readBounded(r, maxBlockSize)
}

func decompressZstandard(block []byte) ([]byte, error) {
	r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.DecodeAll(block, nil)
}
