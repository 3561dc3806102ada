package tail

import (
	"errors"
	"hash/crc32"
	"io"
)

// sample is how many bytes each of a mark's checksums covers, at most.
const sample = 1024

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// A mark is a position, with a fingerprint of what came before it. The zero
// mark is the top of any file.
type mark struct {
	Pos   int64  `json:"pos"`
	Head  uint32 `json:"head"`            // of the first bytes
	Tail  uint32 `json:"tail"`            // of those just before Pos, as files can begin alike
	Piece int    `json:"piece,omitempty"` // pieces delivered of a line that goes on at Pos
}

// span is the number of bytes under each checksum.
func (m mark) span() int { return int(min(m.Pos, sample)) }

// advanced returns the mark n bytes further on. text starts m.span() bytes
// before m.
func (m mark) advanced(text []byte, n int) mark {
	end := m.span() + n
	next := mark{Pos: m.Pos + int64(n), Head: m.Head}
	next.Tail = checksum(text[end-next.span() : end])
	if m.Pos < sample {
		next.Head = checksum(text[:next.span()])
	}
	return next
}

// markAt returns the mark at pos, or [io.EOF] if the file is shorter.
func markAt(r io.ReaderAt, pos int64) (m mark, err error) {
	m.Pos = pos
	if m.Tail, err = checksumAt(r, pos-int64(m.span()), m.span()); err == nil {
		m.Head, err = checksumAt(r, 0, m.span())
	}
	return m, err
}

func checksumAt(r io.ReaderAt, offset int64, size int) (uint32, error) {
	data := make([]byte, size)
	_, err := r.ReadAt(data, offset)
	return checksum(data), err
}

// fits reports whether r has the bytes that m was taken from.
func (m mark) fits(r io.ReaderAt) (bool, error) {
	found, err := markAt(r, m.Pos)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil && found.Head == m.Head && found.Tail == m.Tail, err
}

var errRewritten = errors.New("the file no longer has the bytes that were read")

// read fills buf from m.span() bytes before m. It checks the fingerprint after
// reading, so that a truncation at any moment cannot pass new bytes for old.
func (m mark) read(r io.ReaderAt, buf []byte) ([]byte, error) {
	span := m.span()
	n, err := r.ReadAt(buf, m.Pos-int64(span))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	head, err := checksumAt(r, 0, span)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err != nil || n < span || head != m.Head || checksum(buf[:span]) != m.Tail {
		return nil, errRewritten
	}
	return buf[:n], nil
}
