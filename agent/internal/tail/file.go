package tail

import (
	"io/fs"
	"os"
	"time"
)

// maxHandles bounds the files that are kept open between turns.
const maxHandles = 256

type fileID struct {
	Device uint64 `json:"device"`
	Inode  uint64 `json:"inode"`
}

// A file is one that is being followed.
type file struct {
	id fileID
	mark
	group   *Group
	path    string // the last that it was seen under
	former  string // the name that it had, or was copied from, while it was live
	rotated bool   // it has left the groups, or another file has its former name
	outside bool   // its name matches no group
	unseen  bool   // it was live at the last stop, and has not been found since

	size     int64 // at its last turn, or -1 if it needs one regardless
	extent   int64 // its size when it was last known to have the bytes read
	modified time.Time
	verified time.Time // modified, when it was last known to have the bytes read
	active   time.Time // when it was last seen to change
	lost     time.Time // since when scans have not found it
	held     time.Time // since when it has looked like a copy in the making

	handle *os.File
	queued bool
}

func (f *file) missing() bool { return !f.lost.IsZero() }

func (f *file) changed(info fs.FileInfo) bool {
	return info.Size() != f.size || !info.ModTime().Equal(f.modified)
}

func (t *Follower) add(id fileID, path string, group *Group) *file {
	f := &file{id: id, path: path, group: group, size: -1, active: time.Now()}
	t.files[id], t.reshaped = f, true
	return f
}

// advance moves f to m.
func (t *Follower) advance(f *file, m mark) {
	head := f.Head
	if f.mark, t.moved = m, true; m.Head != head {
		t.index(f)
	}
}

func (t *Follower) index(f *file) {
	if f.Pos > 0 {
		t.byHead[f.Head] = append(t.byHead[f.Head], f)
	}
}

func (t *Follower) forget(f *file) {
	t.release(f)
	delete(t.files, f.id)
	t.moved = true
}

// acquire opens f, unless it is open already.
func (t *Follower) acquire(f *file) (err error) {
	if f.handle != nil {
		return nil
	}
	if len(t.handles) >= maxHandles {
		t.evict()
	}
	if f.handle, err = openAs(f.path, f.id); err == nil {
		t.handles[f] = struct{}{}
	}
	return err
}

// evict closes the quietest file, sparing deleted ones with lines to come.
func (t *Follower) evict() {
	var quietest *file
	for f := range t.handles {
		if (!f.missing() || f.Pos == f.size) && (quietest == nil || f.active.Before(quietest.active)) {
			quietest = f
		}
	}
	if quietest != nil {
		t.release(quietest)
	}
}

func (t *Follower) release(f *file) {
	if f.handle != nil {
		_ = f.handle.Close() // it was only read
		f.handle = nil
		delete(t.handles, f)
	}
}

// openAs opens path, and fails with [fs.ErrNotExist] if another file has taken
// the name.
func openAs(path string, want fileID) (*os.File, error) {
	handle, id, err := openFile(path)
	if err == nil && id != want {
		_ = handle.Close() // it was not even read
		return nil, fs.ErrNotExist
	}
	return handle, err
}
