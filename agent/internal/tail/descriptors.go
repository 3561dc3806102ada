package tail

import (
	"io/fs"
	"os"
	"slices"
)

// finished reports whether closing f would put no line at risk.
func (f *file) finished() bool {
	if f.stream == nil {
		return !f.undecided
	}
	return !f.stream.unread() && len(f.stream.pending) == 0
}

// borrow returns a descriptor of f, and a function to call when done with it. It
// keeps f open afterwards if the budget allows, so that a deletion loses nothing.
func (t *Follower) borrow(f *file) (*os.File, func(), error) {
	if f.handle != nil {
		return f.handle, func() {}, nil
	}
	handle, id, err := openFile(f.path)
	if err != nil {
		return nil, nil, err
	}
	done := func() { _ = handle.Close() } // it was only read
	if id != f.id {
		done()
		return nil, nil, fs.ErrNotExist
	}
	if f.group == nil {
		return handle, done, nil
	}
	for !t.descriptors.TryAcquire() {
		if closed := t.closeOldestFinished(); !closed {
			return handle, done, nil
		}
	}
	f.handle, f.counted = handle, true
	t.open.add(f)
	return handle, func() {}, nil
}

func (t *Follower) withHandle(f *file, use func(*os.File) error) error {
	handle, done, err := t.borrow(f)
	if err != nil {
		return err
	}
	defer done()
	return use(handle)
}

// offerToClose lets another file have f's descriptor, if f is finished.
func (t *Follower) offerToClose(f *file) {
	if f != nil && f.handle != nil && !f.closable && f.finished() {
		f.closable = true
		t.closable = append(t.closable, f)
	}
}

func (t *Follower) closeOldestFinished() bool {
	for len(t.closable) > 0 {
		f := t.closable[0]
		t.closable, f.closable = t.closable[1:], false
		if t.closeIfFinished(f) {
			return true
		}
	}
	return false
}

// closeIfFinished closes f, unless it has unsafe lines or has just changed.
func (t *Follower) closeIfFinished(f *file) bool {
	if f.handle == nil || !f.finished() {
		return false
	}
	if info, err := f.handle.Stat(); err == nil && !statOf(info).equal(f.stat) {
		t.changed.add(f)
		return false
	}
	if f.unnamed {
		t.removeFile(f)
	} else {
		t.closeFile(f)
	}
	return true
}

// closeIdle closes the files that have not changed for IdleTimeout, and then more if
// another source needs descriptors.
func (t *Follower) closeIdle() {
	for f := range t.open {
		idle := t.now().Sub(f.active) >= t.opts.IdleTimeout
		// Its last line may never be finished.
		awaitsEnding := f.stream != nil && f.stream.awaitsEnding && len(f.stream.pending) == 0
		switch {
		case !idle:
		case f.unnamed && f.err != nil, f.unmounted && awaitsEnding:
			t.removeFile(f)
		case !f.unnamed && awaitsEnding:
			t.closeFile(f)
		default:
			t.closeIfFinished(f)
		}
	}
	excess := t.descriptors.Excess()
	for excess > 0 && t.closeOldestFinished() {
		excess--
	}
	for f := range t.open {
		if excess > 0 && !f.unnamed {
			t.closeFile(f)
			excess--
		}
	}
	t.closable = slices.DeleteFunc(t.closable, func(f *file) bool {
		f.closable = f.handle != nil
		return !f.closable
	})
}

func (t *Follower) closeFile(f *file) {
	if f.handle == nil {
		return
	}
	_ = f.handle.Close() // it was only read
	f.handle = nil
	delete(t.open, f)
	if f.counted {
		t.descriptors.Release()
	}
}
