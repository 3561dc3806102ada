package tail

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"time"
)

// longestCopy is the most time allowed from a copy to the truncation after it.
const longestCopy = time.Minute

// errUndecided means that a file cannot be identified yet, but will be soon.
var errUndecided = errors.New("the file cannot be identified yet")

// identify decides what each unidentified file holds. That is, by preference:
//
//  1. a stream that is absent, or whose file has no name: the file takes it over (takeover.go);
//  2. a copy of a stream that is still in its own file: the file is not read;
//  3. a new stream, if the file matches a group or is a rotation of one that does (begin.go).
//
// A file that gets no stream is considered again at each scan.
func (t *Follower) identify() {
	if len(t.unidentified) == 0 {
		return
	}
	t.round++
	// An original has a shorter name than its copies, and must be known before them.
	files := slices.SortedFunc(maps.Keys(t.unidentified), func(a, b *file) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), a.stamp.Modified.Compare(b.stamp.Modified), cmp.Compare(a.path, b.path))
	})
	clear(t.unidentified)
	undecided := set[*file]{}
	t.takeOver(files, undecided, func(f *file) []*stream { return t.index.byInode[f.id.Inode] }, true)
	t.takeOver(files, undecided, t.candidates, false)

	var found []*stream
	for _, f := range files {
		if t.files[f.id] != f {
			continue
		}
		if f.stream == nil && !undecided.has(f) && errors.Is(t.beginIfNew(f), errUndecided) {
			undecided.add(f)
		}
		switch {
		case f.stream != nil:
			found = append(found, f.stream)
		case undecided.has(f) && f.err == nil:
			t.unidentified.add(f)
		default:
			delete(t.unidentified, f)
		}
		f.undecided = t.unidentified.has(f)
		t.offerToClose(f)
	}
	for _, s := range found {
		t.linkToPrevious(s)
	}
	t.queue.sortNewest(len(found))
	t.examineChanged()
}

// verify is [mark.verify] for the content of f. Any failure to read is [errUndecided].
func (t *Follower) verify(f *file, m mark) error {
	m.Piece = 0
	if m == f.print.mark && f.archive != nil {
		return nil
	}
	if f.archive != nil {
		found, known := f.archive.marks[m.Pos]
		switch {
		case !known && m.Pos < f.print.Pos:
			return t.requestInspection(f)
		case found != m:
			return errRewritten
		}
		return nil
	}
	err := t.withHandle(f, func(handle *os.File) error { return m.verify(handle) })
	if err != nil && !errors.Is(err, errRewritten) {
		t.noteOutcome(f, err)
		return errUndecided
	}
	return err
}

func (t *Follower) markAt(f *file, pos int64) (m mark, err error) {
	err = t.withHandle(f, func(handle *os.File) error {
		content, err := newSampler(handle)
		if err == nil {
			m, err = content.markAt(pos)
		}
		return err
	})
	return m, err
}
