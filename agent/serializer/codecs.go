package serializer

import (
	"bytes"

	"github.com/hamba/avro/v2/ocf"

	"example.com/millrace/agent/internal/compress"
)

var compressors = map[ocf.CodecName]compress.Func{
	ocf.Deflate:   compress.Deflate,
	ocf.Snappy:    compressSnappy,
	"bzip2":       compress.Bzip2,
	"xz":          compress.XZ,
	ocf.ZStandard: compress.Zstandard,
}

// compressSnappy adds the checksum that Avro requires for this codec only.
func compressSnappy(dst *bytes.Buffer, block []byte) error {
	_, err := dst.Write(new(ocf.SnappyCodec).Encode(block))
	return err
}
