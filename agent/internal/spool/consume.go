package spool

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"example.com/millrace/event"
)

// writeBufferUnit divides the size of the usual buffers. A writer that flushes only
// full ones nearly always pauses within a line, which a finished file rarely mimics.
const writeBufferUnit = 1024

// consume puts the rest of a file's events. If it returns nil, the file can be
// finished once they are safe.
func (s *Spool) consume(ctx context.Context, e *entry, put PutFunc) error {
	if ctx.Err() != nil {
		return stopError{context.Cause(ctx)}
	}
	f, err := openFile(ctx, s.path(e.name), e.stamp, s.cfg.Log)
	if err != nil {
		return err
	}
	defer f.close()

	writers := s.writersOf(f.os)
	hasWriter := writers == someWriter
	if _, isLines := s.cfg.Format.(Lines); hasWriter && (!isLines || f.stamp.Size == 0) {
		return errOpenForWriting // only lines can be had from a file that is not whole
	}
	isReadAgain := s.cfg.leavesFilesInPlace() || s.watched.files[e.name] != nil
	looksBuffered := writers == unknownWriters && f.stamp.Size%writeBufferUnit == 0
	f.mayGrow = hasWriter || (isReadAgain || looksBuffered) && time.Since(e.since) < lastLineWait

	c, from, begun, err := s.resume(e, f)
	if err == nil && (!begun || f.stamp.Size > 0) { // an empty file gives its one event once
		err = s.send(ctx, c, f, from, put)
	}
	switch {
	case hasWriter && (err == nil || errors.Is(err, errUnfinished)):
		return errOpenForWriting
	case err != nil:
		return err
	}
	e.state, e.info, e.hasUnread = inFlight, f.info, false
	s.progress.end(c, e)
	return nil
}

// resume returns where to go on in f, and whether it was begun before.
func (s *Spool) resume(e *entry, f *file) (c *cursor, from position, begun bool, err error) {
	c, at, begun := s.progress.open(e.name)
	// Until a file is begun, only its size can show that it is another.
	same := e.replaces == nil || e.replaces.stamp.Size <= e.stamp.Size
	if begun {
		if same, err = f.holds(at.Samples); err != nil {
			return nil, position{}, false, err
		}
	}
	if !same && e.replaces != nil {
		s.reportUnread(e.replaces, lossReplaced, "a file was replaced or truncated before it was read to its end")
	}
	e.replaces = nil
	if !begun || same && at.Format == s.cfg.Format.name() {
		return c, at.position, begun, nil
	}
	s.cfg.Log.Info("a file or its format has changed, so it is read from the top", "path", s.path(e.name))
	s.progress.forget(e.name)
	c, _, _ = s.progress.open(e.name)
	return c, position{}, false, nil
}

func (s *Spool) send(ctx context.Context, c *cursor, f *file, from position, put PutFunc) error {
	records, err := s.cfg.Format.open(f, from)
	if err != nil {
		return err
	}
	headers := s.headersOf(c.name)
	for ctx.Err() == nil {
		events, after, readErr := readBatch(&s.batch, records, s.cfg.BatchSize, headers)
		if len(events) > 0 {
			at := place{Format: s.cfg.Format.name(), position: after, Samples: f.samples()}
			err := s.progress.advance(c, at, func(done func(error)) error {
				if err := put(events, done); err != nil {
					return stopError{err}
				}
				return nil
			})
			if err != nil {
				return err
			}
			clear(events)
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
	return stopError{context.Cause(ctx)}
}

func (s *Spool) headersOf(name string) (headers event.Headers) {
	if w := s.watched.files[name]; w != nil {
		name = w.origin
	}
	if s.cfg.PathHeader != "" {
		headers.Set(s.cfg.PathHeader, s.path(name))
	}
	if s.cfg.NameHeader != "" {
		headers.Set(s.cfg.NameHeader, filepath.Base(name))
	}
	return headers
}
