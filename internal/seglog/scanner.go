package seglog

import (
	"bytes"
	"errors"
	"io"
)

// blockSize is how much is read at once, if that much has been written.
const blockSize = 256 << 10

// A scanner finds the intact records of a segment. Each block is read into new
// memory, because events are cut from it and may be kept.
type scanner struct {
	file   io.ReaderAt
	marker uint64
	limit  int64  // where to stop
	offset int64  // of the next byte to look at
	block  []byte // the bytes from offset on that have been read
}

// next returns the next intact record whose events are all within want, skipping
// anything else. It returns nil at the limit.
func (s *scanner) next(want span) (record, error) {
	for {
		r, err := s.peek(headerSize)
		if err != nil || len(r) < headerSize {
			s.skip(len(r))
			return nil, err
		}
		if !r.headerIntact(s.marker) {
			s.skipToMarker()
			continue
		}
		size := r.size()
		if r, err = s.peek(size); err != nil {
			return nil, err
		}
		// An intact header is trusted, so its payload is never searched.
		s.skip(len(r))
		if len(r) == size && want.first <= r.span().first && r.span().end <= want.end && r.payloadIntact() {
			return r, nil
		}
	}
}

// peek returns the next n bytes, or fewer if the segment ends first.
func (s *scanner) peek(n int) (record, error) {
	if left := s.limit - s.offset; len(s.block) < n && int64(len(s.block)) < left {
		// A further header is read too, to learn the size of the next read.
		block := make([]byte, min(left, int64(max(n+headerSize, blockSize))))
		read, err := s.file.ReadAt(block, s.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		s.block = block[:read]
	}
	return s.block[:min(n, len(s.block))], nil
}

func (s *scanner) skip(n int) {
	s.offset += int64(n)
	s.block = s.block[n:]
	if len(s.block) == 0 {
		s.block = nil
	}
}

// skipToMarker moves on to the next place in the block where a record may begin.
func (s *scanner) skipToMarker() {
	marker := be.AppendUint64(nil, s.marker)
	if i := bytes.Index(s.block[1:], marker); i >= 0 {
		s.skip(1 + i)
	} else {
		s.skip(len(s.block) - len(marker) + 1) // a marker may cross the block's end
	}
}
