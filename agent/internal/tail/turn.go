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
		from := f.Pos
		if from == 0 && t.awaitsOriginal(f, text) {
			t.waiting[f] = struct{}{}
			return false, nil
		}
		if f.Pos > from { // it has taken over from its original
			return true, nil
		}
		f.held = time.Time{}
		t.noteExtent(f)
		if n := padding(f.mark, text); n > 0 {
			t.advance(f, f.advanced(text, n))
			return true, nil
		}

		full, end := len(text) == len(buf), mayGoOn
		if !full {
			end = t.endingOf(f, last)
		}
		textEnd := from + int64(len(text)-f.span())
		more, err := t.send(f, text, end, full, deliver)
		if err == nil && !more {
			t.rest(f, f.Pos < textEnd, end)
		}
		if err != nil || !full || f.Pos > from {
			return more, err
		}
	}
}

// noteExtent records the size of a file that has just been read, so that a loss
// can be measured.
func (t *Follower) noteExtent(f *file) {
	if f.Pos == 0 && f.size < f.extent { // there is no fingerprint to show it
		t.warnTruncated(f)
	}
	f.verified = f.modified
	if f.extent != f.size {
		f.extent, t.moved = f.size, true
	}
}

// rest decides what becomes of a file that has no more to give for now.
func (t *Follower) rest(f *file, keptBack bool, end ending) {
	switch {
	case f.missing() && !keptBack && time.Since(f.active) >= t.opts.IdleTimeout:
		t.forget(f)
	case f.missing(), keptBack && (f.rotated || end == mayGoOn && t.opts.Multiline.Pattern != nil):
		t.waiting[f] = struct{}{}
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
		if f.Pos == 0 && isUTF16(text) {
			t.opts.Log.Warn("a file starts with a UTF-16 byte order mark, so its lines are garbled: write it in UTF-8", "file", f.path)
		}
		t.advance(f, start.advanced(text, c.used))
		f.Piece = c.piece
	}
	return true, nil
}
