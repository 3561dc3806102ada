package flumechannel

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/snappy"
)

const (
	snappyMagic      = "\x82SNAPPY\x00"
	snappyHeaderSize = 16
	// maxSnappyBlock is far above the 32 KiB that snappy-java writes.
	maxSnappyBlock = 1 << 20
)

// A snappyReader reads a compressed backup, which is in snappy-java's stream format: a
// header, and then blocks that each follow their length. Libraries decode that format
// only in one piece, and a checkpoint can have gigabytes.
type snappyReader struct {
	from    io.Reader
	started bool
	rest    []byte
}

func (s *snappyReader) Read(p []byte) (n int, err error) {
	for len(s.rest) == 0 {
		if s.rest, err = s.nextBlock(); err != nil {
			return 0, err
		}
	}
	n = copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

func (s *snappyReader) nextBlock() ([]byte, error) {
	var header [snappyHeaderSize]byte
	if !s.started {
		if _, err := io.ReadFull(s.from, header[:]); err != nil || !bytes.HasPrefix(header[:], []byte(snappyMagic)) {
			return nil, errMalformed
		}
		s.started = true
	}
	if _, err := io.ReadFull(s.from, header[:4]); err != nil {
		return nil, err
	}
	block := make([]byte, min(be.Uint32(header[:]), maxSnappyBlock))
	_, readErr := io.ReadFull(s.from, block)
	if size, err := snappy.DecodedLen(block); readErr != nil || err != nil || size > maxSnappyBlock {
		return nil, errMalformed
	}
	return snappy.Decode(nil, block)
}
