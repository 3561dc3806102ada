package seglog

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// OpenContinuation opens a log in the empty directory staging, whose events follow those of
// the log in dir. Once it is closed, [Adopt] adds them to that log, which must not
// be opened meanwhile. Until then, removing staging undoes every append.
func OpenContinuation(dir, staging string, opts Options) (*Log, error) {
	// Open recovers from any crash, and Close removes the drained segments.
	before, err := Open(dir, opts)
	if err != nil {
		return nil, err
	}
	if err := before.Close(); err != nil {
		return nil, err
	}
	l := newLog(staging, opts)
	if err := l.opts.FS.MakeDir(staging); err != nil {
		return nil, err
	}
	l.key = before.key
	if len(before.segments) > 0 {
		l.end, l.writer.serial = before.end, before.writer.serial
		l.committed.add(span{0, l.end})
	}
	l.measureSpace()
	l.startMaintenance()
	return l, nil
}

// Adopt moves the events of a closed continuation to the end of the log in dir. If it is
// interrupted, it must be called again before that log is opened.
func Adopt(fsys FS, dir, staging string) error {
	segments, err := listSegments(fsys, staging)
	if err != nil {
		return err
	}
	continues, err := Exists(fsys, dir)
	if err != nil {
		return err
	}
	move := func(name string) error { return fsys.Rename(filepath.Join(staging, name), filepath.Join(dir, name)) }
	if !continues {
		if err := move(checkpointName); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, seg := range segments {
		if err := move(seg.name()); err != nil {
			return err
		}
	}
	return errors.Join(fsys.SyncDir(dir), fsys.SyncDir(staging))
}
