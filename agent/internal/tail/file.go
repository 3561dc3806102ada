package tail

import (
	"errors"
	"os"
	"time"
)

// mtimeResolution is the coarsest resolution of modification times among file systems.
const mtimeResolution = 2 * time.Second

type fileID struct {
	Device uint64 `json:"device"`
	Inode  uint64 `json:"inode"`
}

// A logInfo says which log some content belongs to.
type logInfo struct {
	group *Group
	name  string // the last path that group matched, which may be a link
	// origin is the resolved path that the content was written under. Its rotations
	// are beside that path, and are named after it.
	origin string
}

// A file is an inode that a group matches, or that may hold a rotation of one.
type file struct {
	id        fileID
	path      string   // resolved, and the last that it was found under
	matched   bool     // a group matches that path
	unnamed   bool     // the last scan did not find it, but it is still open
	unmounted bool     // it is unnamed because its file system is not mounted
	listed    fileStat // as of the last listing
	logInfo            // zero unless a group matches it, or did

	// As of the last time that it was examined:
	stat        fileStat
	created     int64       // see [creationTime]
	examined    bool        // any later change is sure to alter its size or time
	fingerprint fingerprint // of its content, which for an archive is decompressed
	encoding    encoding    // by its byte order mark
	hasNUL      bool        // among its first bytes
	firstEntry  time.Time   // in a container's log, which orders generations better than the time of compression
	archive     *archive    // nil unless it is compressed
	active      time.Time   // when it was last seen to change
	unfinished  bool        // it is an archive that ended early when last inspected
	err         error       // why it cannot be read

	stream    *stream // nil if it is not identified, or is not to be read
	undecided bool    // it is waiting to be identified
	skip      int64   // bytes at its start that a new stream must leave out

	handle   *os.File
	counted  bool // handle counts against the descriptor budget
	closable bool // it is in Follower.closable
}

// empty reports whether f has no content to fingerprint.
func (f *file) empty() bool { return f.archive == nil && f.fingerprint.Pos == 0 }

func (t *Follower) addFile(e entry) *file {
	f := &file{id: e.id, undecided: true, active: t.now()}
	t.files[f.id] = f
	t.placeFile(f, e)
	t.changed.add(f)
	return f
}

// placeFile records the name that f has been found under.
func (t *Follower) placeFile(f *file, e entry) {
	if f.path != e.path || f.unnamed {
		t.dropName(f)
		f.active = t.now()
		t.exportDue.Store(true)
	}
	f.path, f.unnamed, f.matched, f.listed = e.path, false, e.group != nil, e.stat
	f.unmounted = false
	t.byPath[f.path] = f
	if f.matched {
		f.group, f.name = e.group, e.name
		if f.origin == "" {
			f.origin = f.path
		}
	}
}

func (t *Follower) dropName(f *file) {
	if t.byPath[f.path] == f {
		delete(t.byPath, f.path)
	}
}

// removeFile forgets a file that can no longer be reached, but not its stream.
func (t *Follower) removeFile(f *file) {
	if s := f.stream; s != nil {
		why, since := s.lastSeen()
		t.detach(s, why)
		if f.unnamed {
			s.absentSince = since
		}
	}
	t.closeFile(f)
	t.dropName(f)
	delete(t.files, f.id)
	delete(t.changed, f)
	delete(t.unidentified, f)
	delete(t.uninspected, f)
	t.exportDue.Store(true)
}

// examine updates the size and fingerprint of f, and reports whether it could read f. If
// f no longer holds its stream, the stream becomes absent.
func (t *Follower) examine(f *file) bool {
	delete(t.changed, f)
	err := t.withHandle(f, func(handle *os.File) error { return t.examineOpen(f, handle) })
	if f.stream == nil {
		t.unidentified.add(f)
	}
	t.noteReadResult(f, err)
	return err == nil
}

// noteReadResult arranges for another try if f could not be read.
func (t *Follower) noteReadResult(f *file, err error) {
	f.err = nil
	if err == nil {
		return
	}
	f.examined = false
	switch {
	case errors.Is(err, errMismatch), errors.Is(err, os.ErrClosed):
		if t.files[f.id] == f {
			t.changed.add(f)
		}
	case isAbsent(err):
		t.stale = true
	default:
		f.err = err
		t.opts.Failures.Add(1)
		if !f.unnamed {
			t.closeFile(f) // a new descriptor may work, as after NFS's ESTALE
		}
	}
}

func (t *Follower) examineOpen(f *file, handle *os.File) error {
	info, err := handle.Stat()
	if err != nil {
		return err
	}
	now := statOf(info)
	same := now.equal(f.stat)
	if same && (f.examined || f.archive != nil) {
		return nil
	}
	if !same {
		created := creationTime(handle)
		if !mayBeSameFile(f.created, created) || t.wasRewritten(f, now) {
			t.noteTruncation(f)
		}
		f.active, f.created = t.now(), created
	}
	content, err := newSampler(handle)
	if err != nil {
		return err
	}

	if format := formatOf(content.head); format != nil {
		if f.stream != nil {
			t.detach(f.stream, missing)
		}
		f.stat, f.fingerprint, f.archive = now, fingerprint{}, &archive{format: format, size: now.Size}
		return nil
	}
	written, err := writtenSize(handle, now.Size)
	if err != nil {
		return err
	}
	byMark, hasNUL := sniffEncoding(content.head)
	if byMark == utf16LE {
		written += written % 2 // its last character may end in a zero
	}
	// A fingerprint never shrinks unless the file has.
	size := min(max(written, f.fingerprint.Pos), now.Size)
	if size < magicSize && uncompressed(f.path) != f.path {
		size = 0 // too little to tell whether it is an archive
	}
	grown, err := f.fingerprint.grownTo(content, size)
	if errors.Is(err, errMismatch) || f.archive != nil {
		t.noteTruncation(f)
		grown, err = f.fingerprint.grownTo(content, min(size, written))
	}
	if err != nil {
		return err
	}
	grew := grown.Pos > f.fingerprint.Pos
	f.stat, f.fingerprint, f.encoding, f.hasNUL = now, grown, byMark, hasNUL
	t.noteFirstEntry(f, content.head)
	// Writing over zeros through a memory map may change neither the size nor the time.
	f.examined = written >= now.Size && time.Since(now.Modified).Abs() > mtimeResolution
	if grew {
		f.active = t.now()
	}
	if f.stream != nil && (grew || !same) {
		t.noteGrowth(f.stream)
	}
	return nil
}

// mayBeSameFile compares two results of [creationTime] for one inode number.
func mayBeSameFile(created, other int64) bool { return created == other || created == 0 || other == 0 }

// wasRewritten reports whether f has the same size as before, but not the bytes that were
// read. A busy file is not checked, since an append changes its time just before its size.
func (t *Follower) wasRewritten(f *file, now fileStat) bool {
	s := f.stream
	if s == nil || s.archived || s.inShortCopy() || now.Size != s.seen.Pos || now.Modified.Sub(f.stat.Modified).Abs() <= mtimeResolution {
		return false
	}
	found, err := t.sumBefore(f, s.read.Pos, s.read.Sum.Length)
	return err == nil && found != s.read.Sum // the caller's own reads report an error
}

// noteTruncation handles a file whose content has been replaced. A new file that reuses
// the inode looks the same.
func (t *Follower) noteTruncation(f *file) {
	if s := f.stream; s != nil {
		t.opts.Log.Info("a file was truncated or replaced", "file", f.path, "offset", s.read.Pos)
		t.detach(s, truncated)
		t.stale = true // there may be a copy
		if f.matched && !s.rotated {
			f.origin = f.path
		}
	}
	f.fingerprint, f.archive, f.unfinished, f.skip = fingerprint{}, nil, false, 0
}
