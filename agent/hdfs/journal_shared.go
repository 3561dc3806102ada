package hdfs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"example.com/millrace/agent/internal/background"
)

const (
	listExtension = ".jsonl"
	// maxListGrowth is how much is appended to a list before it is replaced.
	maxListGrowth = 4 << 20
)

var errLeaseLost = errors.New("this sink's list of open files is gone from HDFS: either it was deleted, or its lease expired and another agent is finishing the files")

// A sharedList is a copy of the journal in HDFS, from which another agent can finish this
// one's files. Its file is held open, so its lease shows that this agent is alive. It is
// safe for concurrent use.
//
// An agent that adopts a list renames it before it touches any file. So for as long as
// this one finds the list under its name, or can rename it itself, the files are still its own.
type sharedList struct {
	store *store
	dir   string

	lock  background.Semaphore // guards the fields below
	files []*file              // oldest first; there are two while one replaces the other
	open  bool                 // whether files is one list, which is up to date and can be appended to
	// refusal is why there can be no list. The sink then works without one.
	refusal error
	// generation is one more than the number of times that the lease was lost.
	generation int
}

// updateSharedList makes f's entry durable in the list, if there is one. It fails if another agent
// may be finishing f.
func (f *file) updateSharedList(ctx context.Context) error {
	l := f.store.list
	if l == nil {
		return nil
	}
	return l.lock.Do(ctx, func() error {
		// One write serves all the files that were waiting for the lock.
		changes := l.filter(f.store.journal.takeChanges())
		if l.refusal == nil && (!l.open || len(changes) > 0) {
			if err := l.appendOrReplace(ctx, encodeEntries(changes)); err != nil {
				return fmt.Errorf("cannot update the list of open files in %s: %w", l.dir, err)
			}
		}
		f.generation = cmp.Or(f.generation, l.generation)
		if f.generation != l.generation {
			return errLeaseLost
		}
		return nil
	})
}

// confirm fails unless no other agent has touched any of files yet. So what was written to
// them before the call will be kept.
func (l *sharedList) confirm(ctx context.Context, files []*file) error {
	if l == nil {
		return nil
	}
	return l.lock.Do(ctx, func() error {
		if len(l.files) > 1 { // either one may be adopted
			if err := l.replace(ctx); err != nil {
				return err
			}
		}
		if err := l.check(ctx); err != nil {
			return err
		}
		if slices.ContainsFunc(files, func(f *file) bool { return !f.refused && f.generation != l.generation }) {
			return errLeaseLost
		}
		return nil
	})
}

// check begins a new generation if the list is gone.
func (l *sharedList) check(ctx context.Context) error {
	if len(l.files) == 0 {
		return nil
	}
	name := l.files[0].Path
	err := l.store.call(ctx, func(ctx context.Context) error { return checkFree(ctx, l.store.target, name) })
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	l.open = false
	return l.removeFrom(ctx, 0)
}

// appendOrReplace replaces the list if lines cannot be appended to it, or it has grown too long.
func (l *sharedList) appendOrReplace(ctx context.Context, lines []byte) error {
	if l.open && l.files[0].written.bytes <= maxListGrowth {
		if err := l.files[0].write(ctx, lines); err == nil {
			return nil
		}
	}
	return l.replace(ctx)
}

// filter keeps the entries that belong in the list. A file with no lengths may not have been
// created yet, and its name may turn out to be another agent's.
func (l *sharedList) filter(entries []entry) []entry {
	return slices.DeleteFunc(entries, func(e entry) bool {
		return e.Root != l.store.root || !l.covers(e.Path) || !e.Done && e.Offset == 0 && e.Length == 0
	})
}

// covers reports whether file is below the fixed start of the sink's path.
func (l *sharedList) covers(file string) bool {
	return file == path.Clean(file) && strings.HasPrefix(file, l.store.naming.fixedPrefix())
}

func (l *sharedList) isOwn(ctx context.Context, name string) (own bool) {
	_ = l.lock.Do(ctx, func() error { // if ctx has ended, so has the search
		own = slices.ContainsFunc(l.files, func(f *file) bool { return f.Path == name })
		return nil
	})
	return own
}

func (l *sharedList) newName() string { return path.Join(l.dir, rand.Text()+listExtension) }

// replace writes a new list, and then removes the old one.
func (l *sharedList) replace(ctx context.Context) error {
	l.open = false
	if err := l.removeFrom(ctx, 1); err != nil {
		return err
	}
	s, name := l.store, l.newName()
	next := &file{store: s, fs: s.target, caller: s.newCaller(), entry: entry{Path: name}}
	err := next.createOutput(ctx)
	if err == nil {
		l.files = append(l.files, next)
		err = next.write(ctx, encodeJournal(l.filter(s.journal.all())))
		next.written.bytes = 0 // only growth counts
	} else {
		next.abandon()
	}
	if _, refused := s.target.refusal(name, err); refused {
		if err := l.removeFrom(ctx, 0); err != nil {
			return err
		}
		l.refusal = err
		return nil
	}
	if err == nil && len(l.files) > 1 {
		err = l.remove(ctx, 0)
	}
	l.open = err == nil
	return err
}

// removeFrom removes the lists from index first on.
func (l *sharedList) removeFrom(ctx context.Context, first int) error {
	for len(l.files) > first {
		if err := l.remove(ctx, first); err != nil {
			return err
		}
	}
	return nil
}

// remove renames the list first, because the client's Remove can succeed although the
// file has just been renamed by another agent.
func (l *sharedList) remove(ctx context.Context, index int) error {
	f := l.files[index]
	obsolete := f.Path + ".old"
	err := l.store.call(ctx, func(ctx context.Context) error { return f.fs.rename(ctx, f.Path, obsolete) })
	switch {
	case isMissing(err):
		l.generation++
	case err != nil:
		return err
	}
	_ = l.store.call(ctx, func(ctx context.Context) error { return f.fs.remove(ctx, obsolete) }) // nothing reads it
	f.abandon()
	l.files = slices.Delete(l.files, index, index+1)
	return nil
}

// maintain removes a list with no files, and replaces one whose connection has failed before
// its lease can expire. It returns any reason why the files are not listed.
func (l *sharedList) maintain(ctx context.Context) error {
	return l.lock.Do(ctx, func() error {
		l.refusal = nil
		changes := l.filter(l.store.journal.takeChanges())
		if len(l.filter(l.store.journal.all())) == 0 {
			l.open = false
			return l.removeFrom(ctx, 0)
		}
		// The header says nothing new, but tests the connection when nothing has changed.
		err := l.appendOrReplace(ctx, encodeJournal(changes))
		return cmp.Or(err, l.refusal)
	})
}

// close leaves a list only if files are left. It is closed, so any agent may adopt it at once.
// After a failure its lease expires, with the same effect.
func (l *sharedList) close(ctx context.Context) {
	if l == nil {
		return
	}
	if len(l.files) > 0 {
		if err := l.maintain(ctx); err == nil && l.open {
			_ = l.files[0].close(ctx)
		}
	}
	for _, f := range l.files {
		f.abandon()
	}
}
