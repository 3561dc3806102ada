package spool

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"
)

// writers is what the system says of programs that have a file open for writing.
type writers int

const (
	unknownWriters writers = iota
	noWriters
	someWriter
)

// errOpenForWriting means that a file cannot be finished until its writer closes it.
var errOpenForWriting = errors.New("the file is open for writing")

// A file that may have had a writer when it was finished is kept open for a while.
const (
	lingerTime   = 5 * time.Minute // after its last change
	maxLingering = 128
)

// cutsLines reports whether whole events can be had from a file that is not whole.
func (s *Spool) cutsLines() bool {
	_, ok := s.cfg.Format.(Lines)
	return ok
}

// A lingerer is a file that is renamed or deleted, and yet may grow.
type lingerer struct {
	name   string
	handle *os.File
	stamp  stamp // when it was last read to its end
	seen   stamp // when it was last looked at
	place  place
	since  time.Time // when it last changed
}

// finishAndLinger finishes f, which it closes or keeps.
func (s *Spool) finishAndLinger(e *entry, f *file) error {
	p := s.tracker.places[e.name]
	if s.finish(e, f) != nil {
		return s.closeAndFinish(e, f)
	}
	if len(s.lingering) == maxLingering {
		s.release(s.lingering[0])
	}
	s.lingering = append(s.lingering, &lingerer{name: e.name, handle: f.os, stamp: e.stamp, place: p, since: e.since})
	return nil
}

func (s *Spool) release(l *lingerer) {
	_ = l.handle.Close() // it was only read
	s.lingering = slices.DeleteFunc(s.lingering, func(other *lingerer) bool { return other == l })
}

// revisit stores what has been added to finished files. It fails only if put does
// or ctx ends.
func (s *Spool) revisit(ctx context.Context, put PutFunc) error {
	for _, l := range slices.Clone(s.lingering) {
		err := s.sendAdded(ctx, l, put)
		if stop, ok := errors.AsType[stopError](err); ok {
			return stop.error
		}
		if errors.Is(err, errChanged) || errors.Is(err, errUnfinished) {
			continue
		}
		if time.Since(l.since) >= lingerTime {
			if err != nil {
				s.report("cannot read what was added to a finished file", l.name, err)
			}
			s.release(l)
		}
	}
	return nil
}

func (s *Spool) sendAdded(ctx context.Context, l *lingerer, put PutFunc) error {
	info, err := l.handle.Stat()
	if err != nil {
		return err
	}
	now := stampOf(info)
	if now.Size <= l.stamp.Size {
		return nil
	}
	if now != l.seen {
		l.seen, l.since = now, time.Now()
	}
	if !s.cutsLines() && time.Since(l.since) < s.cfg.SettleTime {
		return errChanged
	}
	f, err := readFile(ctx, l.handle, now, s.cfg.Log)
	if err != nil {
		return err
	}
	if same, err := f.holds(l.place.Samples); err != nil || !same {
		return err
	}
	f.mayGrow = time.Since(l.since) < lastLineWait
	err = s.send(ctx, l.name, f, l.place.position, put, func(p place) { l.place = p })
	if err == nil {
		l.stamp = now
	}
	return err
}
