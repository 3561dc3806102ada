package serializer

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/dsnet/compress/bzip2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// A compressor writes one block of a container to dst.
type compressor func(dst *bytes.Buffer, block []byte) error

type codec struct {
	name     ocf.CodecName
	compress compressor // nil for none
}

var codecs = []codec{
	{ocf.Null, nil},
	{ocf.Deflate, compressDeflate},
	{ocf.Snappy, compressSnappy},
	{"bzip2", compressBzip2},
	{"xz", compressXZ},
	{ocf.ZStandard, compressZstandard},
}

func compressorOf(name ocf.CodecName) compressor {
	return codecs[slices.IndexFunc(codecs, func(c codec) bool { return c.name == name })].compress
}

// These take a megabyte or more each, so files share them and idle ones are freed.
var (
	deflaters = sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
		return w
	}}
	zstdEncoders = sync.Pool{New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2<<20)) // the options are valid
		return w
	}}
)

func compressDeflate(dst *bytes.Buffer, block []byte) error {
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	w.Reset(dst)
	return writeAndClose(w, block)
}

func compressSnappy(dst *bytes.Buffer, block []byte) error {
	_, err := dst.Write(new(ocf.SnappyCodec).Encode(block))
	return err
}

func compressBzip2(dst *bytes.Buffer, block []byte) error {
	w, err := bzip2.NewWriter(dst, nil)
	if err != nil {
		return err
	}
	return writeAndClose(w, block)
}

func compressXZ(dst *bytes.Buffer, block []byte) error {
	// A dictionary larger than the block would only cost memory, here and in readers.
	const largestDictionary = 8 << 20
	w, err := xz.WriterConfig{DictCap: min(max(len(block), lzma.MinDictCap), largestDictionary)}.NewWriter(dst)
	if err != nil {
		return err
	}
	return writeAndClose(w, block)
}

func compressZstandard(dst *bytes.Buffer, block []byte) error {
	w := zstdEncoders.Get().(*zstd.Encoder)
	defer zstdEncoders.Put(w)
	_, err := dst.Write(w.EncodeAll(block, dst.AvailableBuffer()))
	return err
}

func writeAndClose(w io.WriteCloser, data []byte) error {
	_, err := w.Write(data)
	return errors.Join(err, w.Close())
}
