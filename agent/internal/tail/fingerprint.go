package tail

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"example.com/millrace/agent/internal/containerlog"
)

const (
	// sampleSize is how many bytes each checksum covers, at most.
	sampleSize = 1024
	// firstSample is the offset at which a fingerprint's first sample ends.
	firstSample = 8
)

// errMismatch means that a file does not have the expected content.
var errMismatch = errors.New("the file's content does not match its fingerprint")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// A mark is a position, with checksums of what came before it. The zero mark is
// the start of any file.
type mark struct {
	Pos   int64  `json:"pos"`
	Head  uint32 `json:"head"`            // of the first bytes
	Tail  uint32 `json:"tail"`            // of those just before Pos, since two files can have the same start
	Piece int    `json:"piece,omitempty"` // pieces delivered of a line that goes on at Pos
	// Sum is of all that was read on the way to Pos. A mark that was sampled has none.
	Sum runningSum `json:"sum,omitzero"`
	// Unfinished is what a container wrote before Pos and is in no record yet.
	Unfinished *containerlog.Unfinished `json:"unfinished,omitempty"`
}

// A runningSum is the checksum of the Length bytes before some position.
type runningSum struct {
	CRC    uint32 `json:"crc"`
	Length int64  `json:"length"`
}

func (s runningSum) plus(data []byte) runningSum {
	return runningSum{crc32.Update(s.CRC, castagnoli, data), s.Length + int64(len(data))}
}

// span is the number of bytes under each checksum.
func (m mark) span() int { return int(min(m.Pos, sampleSize)) }

// advanced returns the mark n bytes further on. text starts m.span() bytes before m.
func (m mark) advanced(text []byte, n int) mark {
	end := m.span() + n
	next := mark{Pos: m.Pos + int64(n), Head: m.Head, Sum: m.Sum.plus(text[m.span():end]), Unfinished: m.Unfinished}
	next.Tail = checksum(text[end-next.span() : end])
	if m.Pos < sampleSize {
		next.Head = checksum(text[:next.span()])
	}
	return next
}

// verify returns [errMismatch] unless r has the bytes that m was taken from. Called
// after a read, it shows that the file was not truncated and rewritten during that read.
func (m mark) verify(r io.ReaderAt) error {
	s, err := newSampler(r)
	if err != nil {
		return err
	}
	found, err := s.markAt(m.Pos)
	if err == nil && (found.Head != m.Head || found.Tail != m.Tail) {
		return errMismatch
	}
	return err
}

// A sampler computes the marks of some content.
type sampler struct {
	r    io.ReaderAt
	head []byte
}

func newSampler(r io.ReaderAt) (sampler, error) {
	head := make([]byte, sampleSize)
	n, err := r.ReadAt(head, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return sampler{r, head[:n]}, err
}

// markAt returns [errMismatch] if the content ends before pos.
func (s sampler) markAt(pos int64) (mark, error) {
	m := mark{Pos: pos}
	if m.span() > len(s.head) {
		return mark{}, errMismatch
	}
	m.Head = checksum(s.head[:m.span()])
	if pos <= sampleSize {
		m.Tail = m.Head
		return m, nil
	}
	tail := make([]byte, sampleSize)
	_, err := s.r.ReadAt(tail, pos-sampleSize)
	if errors.Is(err, io.EOF) {
		return mark{}, errMismatch
	}
	m.Tail = checksum(tail)
	return m, err
}

// writtenSize returns size less any zeros at the end of r. They are space that the writer
// has reserved and will overwrite, so they must stay out of a fingerprint. A single zero
// is kept, since it can be half of a character in UTF-16.
func writtenSize(r io.ReaderAt, size int64) (int64, error) {
	const (
		chunkSize = 64 << 10
		maxZeros  = 64 << 20 // bounds the time spent on a sparse file
	)
	buf := make([]byte, 2) // enough for nearly every file
	end := size
	for end > 0 {
		if size-end > maxZeros {
			return size, nil
		}
		chunk := buf[:min(end, int64(len(buf)))]
		_, err := r.ReadAt(chunk, end-int64(len(chunk)))
		if errors.Is(err, io.EOF) {
			return 0, errMismatch
		}
		if err != nil {
			return 0, err
		}
		written := len(bytes.TrimRight(chunk, "\x00"))
		end -= int64(len(chunk) - written)
		if written > 0 {
			break
		}
		if len(buf) < chunkSize {
			buf = make([]byte, chunkSize)
		}
	}
	if size-end == 1 {
		return size, nil
	}
	return end, nil
}

// A fingerprint identifies content up to some length.
type fingerprint struct {
	mark // at the end
	// Samples are the Tails of the marks at 8, 16, 32 bytes and so on. They identify
	// a copy that is shorter than the content.
	Samples []uint32 `json:"samples,omitempty"`
}

// nextSample returns the offset of the first sample that p lacks.
func (p fingerprint) nextSample() int64 { return firstSample << len(p.Samples) }

// extended returns the fingerprint of the first size bytes, of which p covers some.
func (p fingerprint) extended(markAt func(int64) (mark, error), size int64) (fingerprint, error) {
	p.Samples = slices.Clip(p.Samples) // other fingerprints share them
	for p.nextSample() <= size {
		m, err := markAt(p.nextSample())
		if err != nil {
			return fingerprint{}, err
		}
		p.Samples = append(p.Samples, m.Tail)
	}
	var err error
	p.mark, err = markAt(size)
	return p, err
}

// grownTo is like [fingerprint.extended], for a file that may be truncated at any moment.
// It returns [errMismatch] if the file does not start with what p covers.
func (p fingerprint) grownTo(s sampler, size int64) (fingerprint, error) {
	if size < p.Pos {
		return fingerprint{}, errMismatch
	}
	grown, err := p.extended(s.markAt, size)
	if err != nil {
		return fingerprint{}, err
	}
	if p.Pos == 0 {
		p = grown
	}
	return grown, p.verify(s.r)
}

// agrees reports whether one of p and q may be the start of the other.
func (p fingerprint) agrees(q fingerprint) bool {
	if p.Pos == q.Pos {
		return p.mark == q.mark
	}
	shared := min(len(p.Samples), len(q.Samples))
	headsDiffer := p.span() == q.span() && p.Head != q.Head
	return !headsDiffer && slices.Equal(p.Samples[:shared], q.Samples[:shared])
}

// distinctive reports whether p covers too many bytes to be only a banner, which a
// program may write at the start of each of its logs.
func (p fingerprint) distinctive() bool { return p.Pos >= sampleSize }
