package tail

import (
	"errors"
	"io/fs"
	"time"
)

const (
	// readSize is one file's share before the next has its turn.
	readSize = 256 << 10
	// growth is steep because a long record is read again at each step.
	growth = 6
)

// turn delivers one read's worth of f, and reports whether f has more. Only
// deliver's errors are returned: a file's own must not hold up the others.
// last means that f will never be opened again.
func (t *Follower) turn(f *file, deliver Deliver, last bool) (more bool, err error) {
	if t.files[f.id] != f || f.missing() && f.handle == nil {
		return false, nil
	}
	if err := t.look(f); err != nil {
		return t.mend(f, err), nil
	}
	// A record is complete at the latest when a line at the limit follows it.
	enough := 2 * (t.opts.MaxRecord + sample)
	for buf := t.buf; ; buf = make([]byte, min(growth*len(buf), enough)) {
		text, err := f.read(f.handle, buf)
		if err != nil {
			return t.mend(f, err), nil
		}
		if f.Pos == 0 && len(text) > 0 && !last {
			if t.awaitsOriginal(f, text) {
				t.waiting[f] = struct{}{}
				return false, nil
			}
			if f.Pos > 0 {
				return true, nil
			}
		}
		if n := padding(f.mark, text); n > 0 {
			f.mark = f.advanced(text, n)
			return true, nil
		}

		from, full, end := f.Pos, len(text) == len(buf), mayGoOn
		if !full {
			end = t.endingOf(f, last)
		}
		unread := int64(len(text) - f.span())
		more, err := t.send(f, text, end, full, deliver)
		switch {
		case err != nil:
			return false, err
		case full && f.Pos == from:
			continue
		case f.missing(), f.Pos-from < unread && (f.rotated || end == mayGoOn && t.opts.Multiline.Pattern != nil):
			t.waiting[f] = struct{}{}
		}
		if f.missing() && !more && time.Since(f.active) >= t.opts.IdleTimeout && f.Pos >= f.size {
			t.forget(f)
		}
		return more, nil
	}
}

// look opens f and notes whether it has changed.
func (t *Follower) look(f *file) error {
	if err := t.acquire(f); err != nil {
		return err
	}
	info, err := f.handle.Stat()
	if err == nil && f.changed(info) {
		f.size, f.modified, f.active = info.Size(), info.ModTime(), time.Now()
	}
	return err
}

// mend deals with a failure to read f, and reports whether to try again at once.
func (t *Follower) mend(f *file, err error) bool {
	f.size = -1
	switch {
	case errors.Is(err, errRewritten):
		t.restart(f)
		return true
	case errors.Is(err, fs.ErrNotExist):
		t.stale = true
	default:
		t.release(f)
		t.fail(f.path, err)
	}
	return false
}

func (t *Follower) fail(path string, err error) {
	t.opts.Failures.Add(1)
	t.opts.Log.Warn("cannot read, and will try again", "path", path, "error", err)
}

func (t *Follower) endingOf(f *file, last bool) ending {
	quiet := time.Since(f.active)
	switch {
	case last, (f.rotated || f.missing()) && quiet >= min(settle, t.opts.IdleTimeout):
		return fileEnds
	case quiet >= t.opts.Multiline.Timeout:
		return recordEnds
	default:
		return mayGoOn
	}
}

// send delivers the records in text, and moves f's mark past each batch. full
// means that the file goes on after text.
func (t *Follower) send(f *file, text []byte, end ending, full bool, deliver Deliver) (more bool, err error) {
	start, c := f.mark, &t.cutter
	c.reset(text[start.span():], start.Pos, start.Piece, end)
	defer c.reset(nil, 0, 0, mayGoOn) // text may be large
	for sent := 0; t.opts.BatchesPerTurn == 0 || sent < t.opts.BatchesPerTurn; sent++ {
		records := c.batch(t.opts.BatchSize)
		// The next turn can fill a short batch.
		if len(records) == 0 || full && sent > 0 && len(records) < t.opts.BatchSize {
			return full, nil
		}
		if err := deliver(Batch{Group: f.group.Name, Path: f.path, Records: records}); err != nil {
			return false, err
		}
		f.mark, t.moved = start.advanced(text, c.used), true
		f.Piece = c.piece
	}
	return true, nil
}
