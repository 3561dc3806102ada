package seglog

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"sync"

	"example.com/millrace/avro"
	"example.com/millrace/event"
)

// A Batch is events with consecutive numbers.
type Batch struct {
	First  uint64
	Events []event.Event
}

// A reader is a position in the log, before which all events have been returned.
type reader struct {
	mu      sync.Mutex
	only    span   // the numbers that are wanted
	rest    Batch  // decoded, and not yet returned
	next    uint64 // the number after rest
	segment *segment
	file    File // nil if the segment's file is missing
	scan    scanner
	intact  int64 // the offset up to which the segment is accounted for

	// onDamage is set for a reader that must leave damage as it is.
	onDamage func(Damage)
}

func (b Batch) span() span { return span{b.First, b.First + uint64(len(b.Events))} }

// Read returns the next uncommitted events, or none if there are none now. The
// slice and the events are the caller's to keep. After an error, the next call
// retries the same position.
func (l *Log) Read() (Batch, error) {
	l.reader.mu.Lock()
	defer l.reader.mu.Unlock()
	return l.read(&l.reader)
}

// Reread returns the first of count events, from number first on, that Read has
// returned and that are not committed. It skips any that have been damaged
// since, and returns none if no other is left. Rereading in ascending order costs
// no more than reading; going back costs up to a segment.
func (l *Log) Reread(first uint64, count int) (Batch, error) {
	return l.readAt(&l.rereader, span{first, first + uint64(count)}, nil)
}

// readAt returns the first uncommitted events of wanted.
func (l *Log) readAt(r *reader, wanted span, onDamage func(Damage)) (Batch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if wanted.first < r.next-uint64(len(r.rest.Events)) {
		r.closeSegment()
		r.next, r.rest = 0, Batch{}
	}
	r.only, r.onDamage = wanted, onDamage
	return l.read(r)
}

func (l *Log) read(r *reader) (Batch, error) {
	for {
		if len(r.rest.Events) == 0 {
			if more, err := l.advance(r); !more {
				return Batch{}, err
			}
			continue
		}
		if r.rest.First >= r.only.end {
			return Batch{}, nil
		}
		l.mu.Lock()
		gap := l.committed.firstGap(r.rest.span().within(r.only))
		l.mu.Unlock()
		from, to := gap.first-r.rest.First, gap.end-r.rest.First
		events := r.rest.Events
		r.rest = Batch{}
		if int(to) < len(events) {
			r.rest = Batch{First: gap.end, Events: events[to:]}
		}
		if from < to {
			return Batch{First: gap.first, Events: events[from:to:to]}, nil
		}
	}
}

// advance decodes the next record into rest, or skips some damage. It
// reports whether the position has moved.
func (l *Log) advance(r *reader) (bool, error) {
	want, err := l.position(r)
	if err != nil || want.len() == 0 {
		return false, err
	}
	rec, err := r.scan.next(want)
	if err != nil {
		return false, err
	}
	if rec == nil {
		l.skipTo(r, want.end, r.scan.offset)
		return true, nil
	}
	l.skipTo(r, rec.span().first, r.scan.offset-int64(len(rec)))
	if rec.span().end <= r.only.first {
		r.next, r.intact = rec.span().end, r.scan.offset
	} else if events, err := avro.DecodeEvents(rec.payload(), rec.count()); err == nil {
		r.rest = Batch{First: r.next, Events: events}
		r.next, r.intact = rec.span().end, r.scan.offset
	} else {
		l.skipTo(r, rec.span().end, r.scan.offset)
	}
	return true, nil
}

// position puts the reader in the segment of its next event, and returns the
// numbers that are left there.
func (l *Log) position(r *reader) (span, error) {
	l.mu.Lock()
	unread := max(r.next, r.only.first, l.committed.floor())
	seg := l.segmentOf(unread)
	if seg == nil || unread >= r.only.end {
		l.mu.Unlock()
		return span{}, nil
	}
	// A segment is read from its start, as the floor may lie within a record.
	r.next = max(r.next, seg.first)
	want, size, closed := span{r.next, seg.end}, seg.size, l.closed
	l.mu.Unlock()
	if closed {
		return span{}, ErrClosed
	}

	if seg != r.segment {
		r.closeSegment()
		file, err := l.opts.FS.OpenFile(l.path(seg.name()), os.O_RDONLY)
		switch {
		case err == nil:
			r.file, r.scan.file = file, file
		case errors.Is(err, fs.ErrNotExist):
			r.scan.file = bytes.NewReader(nil) // its events are reported as lost
		default:
			return span{}, err
		}
		r.segment, r.scan.marker = seg, seg.marker()
	}
	r.scan.limit = size
	return want, nil
}

// release closes seg if the reader has it open, since Windows cannot remove an
// open file.
func (r *reader) release(seg *segment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.segment == seg {
		r.closeSegment()
	}
}

func (r *reader) closeSegment() {
	if r.file != nil {
		_ = r.file.Close()
	}
	r.segment, r.file, r.scan, r.intact = nil, nil, scanner{}, 0
}
