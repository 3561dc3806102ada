package tail

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

const (
	// magicSize is enough bytes to tell any format.
	magicSize = 10
	// decompressSize is how much is decompressed at once.
	decompressSize = 64 << 10
	// maxWindow bounds the memory that a Zstandard frame or an xz block may ask for.
	maxWindow = 128 << 20
)

// A format opens the content of one kind of archive.
type format func(*io.SectionReader) (io.Reader, error)

// formatOf returns the format of a file that starts with head, or nil if it is not compressed.
func formatOf(head []byte) format {
	has := func(offset int, magic string) bool {
		return len(head) >= offset && bytes.HasPrefix(head[offset:], []byte(magic))
	}
	switch {
	case has(0, "\x1f\x8b\x08"):
		return func(r *io.SectionReader) (io.Reader, error) { return gzip.NewReader(r) }
	case has(0, "BZh") && (has(4, "1AY&SY") || has(4, "\x17rE8P\x90")):
		return func(r *io.SectionReader) (io.Reader, error) { return bzip2.NewReader(r), nil }
	case has(0, "\xfd7zXZ\x00"):
		return openXZ
	case has(0, "\x28\xb5\x2f\xfd"):
		return openZstd
	case has(0, "\x04\x22\x4d\x18"):
		return func(r *io.SectionReader) (io.Reader, error) { return lz4.NewReader(r), nil }
	case has(0, "PK\x03\x04"):
		return openZip
	}
	return nil
}

func openXZ(r *io.SectionReader) (io.Reader, error) {
	return xz.ReaderConfig{DictCap: maxWindow}.NewReader(bufio.NewReader(r))
}

func openZstd(r *io.SectionReader) (io.Reader, error) {
	// Without concurrency it starts no goroutine, and so need not be closed.
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
}

func openZip(r *io.SectionReader) (io.Reader, error) {
	files, err := zip.NewReader(r, r.Size())
	if err != nil {
		return nil, err
	}
	if len(files.File) != 1 {
		return nil, fmt.Errorf("%w: it has %d members", errNotOneLog, len(files.File))
	}
	return files.File[0].Open()
}

var errNotOneLog = errors.New("the archive does not hold exactly one log")

// isTar reports whether content that starts with head is a tar file.
func isTar(head []byte) bool {
	const magicOffset = 257
	return len(head) > magicOffset && bytes.HasPrefix(head[magicOffset:], []byte("ustar")) && head[magicOffset-1] == 0
}

// A decompressor reads an archive's content at any offset. It is fast only for increasing
// offsets, since it can go back only by starting again.
type decompressor struct {
	archive *archive
	file    archiveFile

	content io.Reader
	window  []byte // the content from start on, as far as it has been read
	start   int64
	err     error // why content has ended
}

// An archiveFile reads the compressed bytes. Its descriptor may change between reads.
type archiveFile struct {
	ctx    context.Context // lets a stop interrupt a long skip
	handle io.ReaderAt
	err    error // the last failure of either, which does not mean that the archive is damaged
}

func (f *archiveFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.ctx.Err()
	if err == nil {
		n, err = f.handle.ReadAt(p, offset)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return n, err
}

func (d *decompressor) use(ctx context.Context, handle io.ReaderAt) {
	d.file.ctx, d.file.handle = ctx, handle
}

// end returns how far the content has been read.
func (d *decompressor) end() int64 { return d.start + int64(len(d.window)) }

// ReadAt treats damage as the end of the content. [decompressor.damage] tells them apart.
func (d *decompressor) ReadAt(p []byte, offset int64) (int, error) {
	if d.content == nil && d.err == nil || offset < d.start {
		d.window, d.start = d.window[:0], 0
		d.content, d.err = d.archive.format(io.NewSectionReader(&d.file, 0, d.archive.size))
	}
	for d.end() < offset+int64(len(p)) && d.err == nil {
		// The last bytes stay, for a mark at the end.
		if drop := min(offset, d.end()-sampleSize) - d.start; drop > 0 {
			d.window, d.start = slices.Delete(d.window, 0, int(drop)), d.start+drop
		}
		held := len(d.window)
		d.window = slices.Grow(d.window, decompressSize)
		var n int
		n, d.err = d.content.Read(d.window[held : held+decompressSize])
		d.window = d.window[:held+n]
	}
	n := copy(p, d.window[min(offset, d.end())-d.start:])
	switch {
	case d.file.err != nil:
		return n, d.file.err
	case n < len(p):
		return n, io.EOF
	}
	return n, nil
}

// damage returns why the content ended early, if it did.
func (d *decompressor) damage() error {
	if errors.Is(d.err, io.EOF) {
		return nil
	}
	return d.err
}
