// Package hadoopfile writes Hadoop's compressed streams and SequenceFiles.
//
// After an encoder's Flush, the bytes written so far are a valid file, and the
// encoder holds neither a compressor nor a block's memory. After an error from
// its writer an encoder must not be used again.
package hadoopfile

import (
	"fmt"
	"strings"

	"github.com/pierrec/lz4/v4"

	"example.com/millrace/agent/internal/compress"
)

// A Codec is one of Hadoop's compression formats. Hadoop's readers treat concatenated
// streams as one stream.
type Codec struct {
	name       string // the Java class, without its package and "Codec"
	extension  string
	compress   compress.Func
	newDecoder func() compress.Decoder
}

const codecPackage = "org.apache.hadoop.io.compress."

var codecs = []*Codec{
	{"Gzip", ".gz", compress.Gzip, compress.NewGzipDecoder},
	{"Default", ".deflate", compress.Zlib, compress.NewZlibDecoder},
	{"Deflate", ".deflate", compress.Zlib, compress.NewZlibDecoder},
	{"BZip2", ".bz2", compress.Bzip2, compress.NewBzip2Decoder},
	{"Snappy", ".snappy", framed(appendSnappy), unframed(decodeSnappy)},
	{"Lz4", ".lz4", framed(appendLZ4), unframed(lz4.UncompressBlock)},
	{"ZStandard", ".zst", compress.Zstandard, compress.NewZstandardDecoder},
}

// FindCodec returns the codec with a name that Flume would accept: the Java class,
// or its last part with or without "Codec". It also takes zstd. Letter case does not matter.
func FindCodec(name string) (*Codec, error) {
	name = strings.TrimSpace(name)
	if strings.EqualFold(name, "zstd") {
		name = "zstandard"
	}
	var known []string
	for _, c := range codecs {
		for _, spelling := range []string{c.name, c.name + "Codec", c.class()} {
			if strings.EqualFold(name, spelling) {
				return c, nil
			}
		}
		known = append(known, strings.ToLower(c.name))
	}
	return nil, fmt.Errorf("the codec %q is not supported; use one of %s", name, strings.Join(known, ", "))
}

// Extension returns the codec's file name extension, including the dot.
func (c *Codec) Extension() string { return c.extension }

func (c *Codec) class() string { return codecPackage + c.name + "Codec" }
