package tail

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"slices"
	"time"
)

// copyTimeout is the longest that copying or compressing a file is expected to take.
const copyTimeout = time.Minute

// errUndecided means that a file cannot be identified yet, but will be soon.
var errUndecided = errors.New("the file cannot be identified yet")

// identify decides what each unidentified file holds. In order of preference:
//
//  1. a stream that is absent, or whose file has no name: the stream moves to this file (match_streams.go);
//  2. a copy of a stream that is still in its own file: the file is not read;
//  3. a new stream, if the file matches a group or is a rotation of one that does (new_stream.go).
//
// A file that gets no stream is considered again at each scan.
func (t *Follower) identify() {
	if len(t.unidentified) == 0 {
		return
	}
	t.round++
	// An original has a shorter name than its copies, and must be identified before them.
	files := slices.SortedFunc(maps.Keys(t.unidentified), func(a, b *file) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), a.stat.Modified.Compare(b.stat.Modified), cmp.Compare(a.path, b.path))
	})
	clear(t.unidentified)
	undecided := set[*file]{}
	t.matchFiles(files, undecided, true)
	t.matchFiles(files, undecided, false)

	var found []*stream
	for _, f := range files {
		if t.files[f.id] != f {
			continue
		}
		if f.stream == nil && !undecided.has(f) {
			if err := t.addStreamIfNew(f); err != nil {
				undecided.add(f)
			}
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
	t.queue.sortLastByTime(len(found))
	t.examineChanged()
}

// verify is like [mark.verify], for the content of f. It returns [errUndecided] if f cannot
// be read, or is an archive that must be inspected first.
func (t *Follower) verify(f *file, m mark) error {
	m = mark{Pos: m.Pos, Head: m.Head, Tail: m.Tail}
	if f.archive != nil {
		found, known := f.archive.marks[m.Pos]
		switch {
		case m == f.fingerprint.mark:
		case !known && m.Pos < f.fingerprint.Pos:
			return t.requestInspection(f)
		case found != m:
			return errMismatch
		}
		return nil
	}
	err := t.withHandle(f, func(handle *os.File) error { return m.verify(handle) })
	if err != nil && !errors.Is(err, errMismatch) {
		t.noteReadResult(f, err)
		return errUndecided
	}
	return err
}

// verifyEveryByte is like [Follower.verify], but finds a difference between the samples too.
// It compares the first length bytes of f with the file of s, if that can be read, and
// otherwise compares f with the checksum of what was read of s.
func (t *Follower) verifyEveryByte(f *file, s *stream, length int64) error {
	want, end := s.read.Sum, s.read.Pos
	if s.file != nil && !s.archived {
		if sum, err := t.sumBefore(s.file, length, length); err == nil {
			want, end = sum, length
		}
	}
	found, err := t.sumBefore(f, end, want.Length)
	switch {
	case err != nil:
		t.noteReadResult(f, err)
		return errUndecided
	case found != want:
		return errMismatch
	}
	return nil
}

// sumBefore returns the checksum of as many of the length bytes before end as f has.
func (t *Follower) sumBefore(f *file, end, length int64) (sum runningSum, err error) {
	err = t.withHandle(f, func(handle *os.File) error {
		hash := crc32.New(castagnoli)
		n, err := io.Copy(hash, io.NewSectionReader(handle, end-length, length))
		sum = runningSum{hash.Sum32(), n}
		return err
	})
	return sum, err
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
