package seglog

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Open opens the log in dir, creating both if necessary. It reads the checkpoint
// and the last segment only, and needs no free space for a log that exists.
//
// Appends go to a new segment, so nothing is ever written after a torn record.
func Open(dir string, opts Options) (*Log, error) {
	l := newLog(dir, opts)
	opts = l.opts
	if err := opts.FS.MakeDir(dir); err != nil {
		return nil, err
	}
	if err := l.load(); err != nil {
		return nil, err
	}
	// The writes of a killed process may be only in the page cache. A failure here must
	// not keep the events from being read.
	if err := errors.Join(l.removeFile(spareName), l.syncTail(), l.saveCheckpoint(), opts.FS.SyncDir(dir)); err != nil {
		opts.Logger.Warn("cannot write to the directory of stored events", "directory", dir, "error", err)
	}
	if opts.ReadExisting {
		l.reader.only.end = l.end
	}
	l.saveTornTail()
	l.measureSpace()
	l.startMaintenance()
	return l, nil
}

func newLog(dir string, opts Options) *Log {
	if opts.FS == nil {
		opts.FS = OS{}
	}
	opts.SegmentSize = cmp.Or(opts.SegmentSize, DefaultSegmentSize)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	if opts.Go == nil {
		opts.Go = (*sync.WaitGroup).Go
	}
	return &Log{dir: dir, opts: opts, reader: reader{only: span{0, maxNumber}}}
}

// Exists reports whether dir holds any segment.
func Exists(fsys FS, dir string) (bool, error) {
	segments, err := listSegments(fsys, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return len(segments) > 0, err
}

// load reads the log's state, and writes nothing.
func (l *Log) load() (err error) {
	if l.segments, err = listSegments(l.opts.FS, l.dir); err != nil {
		return err
	}
	saved, err := l.readCheckpoint()
	// A checkpoint that this user may not read could not be rewritten either, and
	// delivered events would be sent again at every start.
	if errors.As(err, new(*VersionError)) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if len(l.segments) == 0 {
		if err == nil {
			l.reportMissing(saved, saved.end)
		}
		// Numbers start again, under a key that no older checkpoint has.
		var key [8]byte
		_, _ = rand.Read(key[:]) // never fails
		l.key = be.Uint64(key[:])
		return nil
	}
	oldest, tail := l.segments[0], l.segments[len(l.segments)-1]
	l.key = tail.key
	if err == nil && saved.key != l.key {
		saved, err = checkpoint{}, errBadCheckpoint
	}
	if err != nil {
		l.opts.Logger.Warn("rebuilding the checkpoint: some delivered events may be sent again",
			"file", l.path(checkpointName), "cause", err)
	} else {
		l.reportMissing(saved, oldest.first)
	}
	if err := l.scanTail(tail, saved.end); err != nil {
		return err
	}
	l.end, l.committed = tail.end, saved.committed
	l.committed.add(span{0, oldest.first})
	l.status.Events = int64(l.committed.missing(span{0, l.end}))
	for _, seg := range l.segments {
		l.status.Bytes += seg.size
		l.writer.serial = max(l.writer.serial, seg.serial)
	}
	return nil
}

// reportMissing reports the undelivered events numbered below first, which is where
// the oldest segment begins.
func (l *Log) reportMissing(saved checkpoint, first uint64) {
	switch gone := saved.committed.missing(span{0, first}); {
	case gone == 0:
	case l.opts.OnMissing != nil:
		l.opts.OnMissing(int64(gone))
	default:
		l.opts.Logger.Warn("segments with undelivered events are missing", "directory", l.dir, "events", gone)
	}
}

// listSegments returns the segments in order. Each but the last ends where the
// next begins, which excludes any record whose append failed.
func listSegments(fsys FS, dir string) ([]*segment, error) {
	entries, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	var segments []*segment
	for _, entry := range entries {
		if seg := parseSegmentName(entry.Name); seg != nil {
			seg.size, seg.modified = entry.Size, entry.Modified
			segments = append(segments, seg)
		} else if match := anyVersionName.FindStringSubmatch(entry.Name); match != nil && match[1] != "1" {
			return nil, &VersionError{Path: filepath.Join(dir, entry.Name), Version: match[1]}
		}
	}
	slices.SortFunc(segments, func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.serial, b.serial))
	})
	for i := 1; i < len(segments); i++ {
		before, seg := segments[i-1], segments[i]
		if before.key != seg.key {
			return nil, fmt.Errorf("%s holds segments of two different logs, %s and %s: give each log its own directory",
				dir, before.name(), seg.name())
		}
		before.end = seg.first
	}
	return segments, nil
}

// scanTail finds where the last segment ends. Events below knownEnd were
// acknowledged, so if they are absent that is damage, for Read to report.
func (l *Log) scanTail(tail *segment, knownEnd uint64) error {
	file, err := l.opts.FS.OpenFile(l.path(tail.name()), os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	scan := scanner{file: file, marker: tail.marker(), limit: tail.size}
	end, intact := tail.first, int64(0)
	for {
		r, err := scan.next(span{end, maxNumber})
		if err != nil {
			return err
		}
		if r == nil {
			break
		}
		end, intact = r.span().end, scan.offset
	}
	tail.end = max(end, knownEnd)

	// In a reused file, old records follow the segment's own. A torn record of this
	// segment has its marker or, if the marker is damaged, the next event number.
	next := make(record, headerSize)
	if n, _ := file.ReadAt(next, intact); n == headerSize && end >= knownEnd &&
		(be.Uint64(next[markerAt:]) == tail.marker() || next.span().first == end && next.count() > 0) {
		l.torn = Damage{Path: l.path(tail.name()), Offset: intact, Length: tail.size - intact}
	}
	return nil
}

func (l *Log) syncTail() error {
	if len(l.segments) == 0 {
		return nil
	}
	file, err := l.opts.FS.OpenFile(l.path(l.segments[len(l.segments)-1].name()), os.O_RDWR)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
