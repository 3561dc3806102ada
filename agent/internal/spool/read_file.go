package spool

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"example.com/millrace/event"
)

// writeBufferUnit divides the usual sizes of write buffers. A file whose size is a
// multiple of it, and that ends within a line, probably has a writer that has paused.
const writeBufferUnit = 1024

// readFile puts the rest of a file's events. If it returns nil, the file can be
// finished once they are safe.
func (s *Spool) readFile(ctx context.Context, e *entry, put PutFunc) error {
	f, err := openFile(ctx, s.path(e.name), e.stamp)
	if err != nil {
		return err
	}
	defer f.close()

	writers := s.writersOf(f.os)
	hasWriter := writers == someWriter
	if _, isLines := s.cfg.Format.(Lines); hasWriter && (!isLines || f.stamp.Size == 0) {
		return errOpenForWriting // other formats need the whole file
	}
	isReadAgain := s.cfg.leavesFilesInPlace() || s.watched.files[e.name] != nil
	looksBuffered := writers == unknownWriters && f.stamp.Size%writeBufferUnit == 0
	mayGrow := hasWriter || (isReadAgain || looksBuffered) && time.Since(e.since) < lastLineWait

	c, from, err := s.resume(e, f)
	if err == nil && (!from.isBegun() || f.stamp.Size > 0) { // an empty file gives its one event once
		err = s.send(ctx, c, f, from.position, mayGrow, put)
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

// resume returns where to resume in f.
func (s *Spool) resume(e *entry, f *file) (c *cursor, at checkpoint, err error) {
	c, at = s.progress.open(e.name)
	// Until reading has begun there are no samples, so only a smaller size shows a replacement.
	same := e.replaces == nil || e.replaces.stamp.Size <= e.stamp.Size
	if at.isBegun() {
		if same, err = f.matches(at.Samples); err != nil {
			return nil, at, err
		}
	}
	if !same && e.replaces != nil {
		s.reportUnread(e.replaces, lossReplaced, "a file was replaced or truncated before it was read to its end")
	}
	e.replaces = nil
	if at.isBegun() && (!same || at.Format != s.cfg.Format.name()) {
		s.cfg.Log.Info("the file's content or the deserializer has changed; reading it from the beginning", "path", s.path(e.name))
		s.progress.forget(e.name)
		c, at = s.progress.open(e.name)
	}
	return c, at, nil
}

func (s *Spool) send(ctx context.Context, c *cursor, f *file, from position, mayGrow bool, put PutFunc) error {
	records, err := s.cfg.Format.open(&content{ReaderAt: f, path: f.os.Name(), size: f.stamp.Size, head: f.head, mayGrow: mayGrow, log: s.cfg.Log}, from)
	if err != nil {
		return err
	}
	name := c.name
	if w := s.watched.files[name]; w != nil {
		name = w.origin
	}
	headers := s.cfg.headers(s.path(name))
	for ctx.Err() == nil {
		events, after, readErr := readBatch(&s.batch, records, s.cfg.BatchSize, headers)
		if len(events) > 0 {
			at := checkpoint{Format: s.cfg.Format.name(), position: after, Samples: f.samples()}
			if err := s.progress.advance(c, events, at, put); err != nil {
				return err
			}
			s.bytesRead += after.Offset - from.Offset
			from = after
			clear(events)
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
	return ctx.Err()
}

// headers returns those that every event of the file at path gets.
func (c *Config) headers(path string) (headers event.Headers) {
	if c.PathHeader != "" {
		headers.Set(c.PathHeader, path)
	}
	if c.NameHeader != "" {
		headers.Set(c.NameHeader, filepath.Base(path))
	}
	return headers
}
