package spool

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"example.com/millrace/event"
)

// consume stores the rest of a file's events, and marks it.
func (s *Spool) consume(ctx context.Context, e *entry, put PutFunc) error {
	if ctx.Err() != nil {
		return stopError{context.Cause(ctx)}
	}
	f, err := openFile(ctx, s.path(e.name), e.stamp, s.cfg.Log)
	if err != nil {
		return err
	}
	staysInPlace, writers := s.cfg.Markers && !s.cfg.Delete, s.writersOf(f.os)
	f.mayGrow = writers == someWriter || staysInPlace && time.Since(e.since) < lastLineWait
	if writers != someWriter || s.cutsLines() && f.stamp.Size > 0 {
		err = s.sendRest(ctx, e.name, f, put)
	}
	if writers == someWriter && (err == nil || errors.Is(err, errUnfinished)) {
		err = errOpenForWriting
	}
	switch {
	case err != nil:
		return errors.Join(err, f.close())
	case writers == unknownWriters && !staysInPlace && time.Since(e.since) < lingerTime:
		return s.finishAndLinger(e, f)
	default:
		return s.closeAndFinish(e, f)
	}
}

// closeAndFinish suits Windows and its shares, which cannot move a file that is open.
func (s *Spool) closeAndFinish(e *entry, f *file) error {
	if err := f.close(); err != nil {
		return err
	}
	return s.finish(e, f)
}

// sendRest goes on from the tracker's place, and keeps that up to date.
func (s *Spool) sendRest(ctx context.Context, name string, f *file, put PutFunc) error {
	from, resumed, err := s.resume(name, f)
	if err != nil || resumed && f.stamp.Size == 0 {
		return err
	}
	return s.send(ctx, name, f, from, put, func(p place) {
		if s.tracker.set(name, p); s.tracker.due() {
			s.save()
		}
	})
}

// send tells reached the place after each batch that is stored.
func (s *Spool) send(ctx context.Context, name string, f *file, from position, put PutFunc, reached func(place)) error {
	records, err := s.cfg.Format.open(f, from)
	if err != nil {
		return err
	}

	headers := s.headersOf(name)
	for ctx.Err() == nil {
		events, after, readErr := s.batch.fill(records, s.cfg.BatchSize, headers)
		if len(events) > 0 {
			if err := put(events); err != nil {
				return stopError{err}
			}
			clear(events)
			reached(place{Format: s.cfg.Format.name(), position: after, Samples: f.samples()})
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
	return stopError{context.Cause(ctx)}
}

// resume returns where to go on in f, and whether it was begun before.
func (s *Spool) resume(name string, f *file) (position, bool, error) {
	p, ok := s.tracker.places[name]
	if !ok {
		return position{}, false, nil
	}
	same, err := f.holds(p.Samples)
	if err != nil {
		return position{}, false, err
	}
	if !same || p.Format != s.cfg.Format.name() {
		s.cfg.Log.Info("a file or its format has changed, so it is read from the top", "path", s.path(name))
		s.tracker.forget(name)
		return position{}, false, nil
	}
	return p.position, true, nil
}

func (s *Spool) headersOf(name string) (headers event.Headers) {
	if s.cfg.PathHeader != "" {
		headers.Set(s.cfg.PathHeader, s.path(name))
	}
	if s.cfg.NameHeader != "" {
		headers.Set(s.cfg.NameHeader, filepath.Base(name))
	}
	return headers
}
