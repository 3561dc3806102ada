package flumechannel

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
)

var errNoRecord = errors.New("no valid record at this offset")

// A step is a record of the replay, or damage that lies where records were.
type step struct {
	record
	damage *Damage
	number int64 // its place in the replay, from 1 on
}

// A scanner yields the steps of one log that are later than a checkpoint.
type scanner struct {
	window
	since  int64 // the checkpoint's place in the write order
	offset int64
	step   step // the current one
}

// begin moves to the first step. It leaves the log closed, since thousands may be
// waiting to be read.
func (s *scanner) begin(ctx context.Context) (more bool, err error) {
	defer s.close()
	for _, m := range s.marks {
		if m.order <= s.since && 0 < m.position && m.position <= s.end {
			if _, ok, _ := s.recordAt(m.position); ok || m.position == s.end {
				s.offset = max(s.offset, m.position)
			}
		}
	}
	return s.advance(ctx)
}

// advance moves to the next step, if there is one.
func (s *scanner) advance(ctx context.Context) (more bool, err error) {
	for s.offset < s.end {
		r, ok, err := s.recordAt(s.offset)
		switch {
		case err != nil:
			return false, err
		case !ok:
			if found, err := s.skipDamage(); found || err != nil {
				return found, err
			}
		case s.offset+r.size > s.end:
			return false, nil // Flume was killed while it wrote this
		default:
			s.offset += r.size
			if !r.noop && r.order > s.since {
				s.step = step{record: r}
				return true, nil
			}
		}
		if err := ctx.Err(); err != nil {
			return false, err
		}
	}
	return false, nil
}

// skipDamage moves to the next record, and reports whether what lay before it
// makes a step. A torn end does not, nor does damage from before the checkpoint.
func (s *scanner) skipDamage() (isStep bool, err error) {
	from := s.offset
	next, err := s.seekRecord()
	if err != nil || next.order <= s.since {
		return false, err
	}
	if s.offset == s.end {
		if rest, err := s.at(from, headSize); err != nil || isTorn(rest) {
			return false, err
		}
	}
	s.step = step{
		record: record{order: next.order},
		damage: &Damage{Path: s.path, Offset: from, Length: s.offset - from, Err: errNoRecord},
	}
	return true, nil
}

// isTorn reports whether the last bytes of a log, which do not parse, are a record
// that stops short of what parseRecord needs.
func isTorn(rest []byte) bool {
	if len(rest) >= headSize || rest[0] != opRecord {
		return false
	}
	if len(rest) <= payloadAt {
		return true
	}
	// Both lengths must say so, or it could be a whole commit with one of them damaged.
	inner := payloadAt + 1 + int(rest[payloadAt]) + 1
	return len(rest) < inner && int64(len(rest)) < headerAt+int64(be.Uint32(rest[lengthAt:]))
}

// seekRecord moves past the current offset to the next record, or to the end.
func (s *scanner) seekRecord() (record, error) {
	const chunkSize = 4 << 10
	for s.offset++; s.offset < s.end; {
		data, err := s.at(s.offset, chunkSize+headSize)
		if err != nil {
			return record{}, err
		}
		i := bytes.Index(data[min(headerAt, len(data)):], headerStart)
		if i < 0 {
			s.offset += chunkSize
			continue
		}
		s.offset += int64(i)
		if r, ok, err := s.recordAt(s.offset); ok || err != nil {
			return r, err
		}
		s.offset++
	}
	s.offset = s.end
	return record{order: math.MaxInt64}, nil
}

// compare orders scanners by their current steps.
func (s *scanner) compare(other *scanner) int {
	return cmp.Or(cmp.Compare(s.step.order, other.step.order), cmp.Compare(s.id, other.id))
}

// merge visits the steps of all logs that are later than since, in write order.
func merge(ctx context.Context, logs map[uint32]*log, since int64, visit func(*step) error) error {
	var waiting []*scanner // sorted, with the earliest step first
	defer func() {
		for _, s := range waiting {
			s.close()
		}
	}()
	for _, l := range logs {
		s := &scanner{window: window{log: l}, since: since}
		more, err := s.begin(ctx)
		if err != nil {
			return err
		}
		if more {
			waiting = append(waiting, s)
		}
	}
	slices.SortFunc(waiting, (*scanner).compare)
	for number := int64(1); len(waiting) > 0; number++ {
		s := waiting[0]
		s.step.number = number
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(&s.step); err != nil {
			return err
		}
		more, err := s.advance(ctx)
		switch {
		case err != nil:
			return err
		case more:
			// Only one log in each data directory overlaps with s, so this loop is short.
			for i := 1; i < len(waiting) && waiting[i].compare(s) < 0; i++ {
				waiting[i-1], waiting[i] = waiting[i], s
			}
		default:
			s.close()
			waiting = waiting[1:]
		}
	}
	return nil
}
