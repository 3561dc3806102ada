package seglog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Damage is a part of a segment whose events cannot be read.
type Damage struct {
	Path           string // of the segment
	Offset, Length int64
	Events         int64 // how many uncommitted events it should have held
	// KeptIn is a file with the damaged bytes, which the log never removes. It is empty
	// if there are no bytes, or if saving them failed with Err.
	KeptIn string
	Err    error
}

// Details returns the attributes for a log line.
func (d Damage) Details() []any {
	var details []any
	if d.Events > 0 {
		details = append(details, "events", d.Events)
	}
	details = append(details, "file", d.Path, "offset", d.Offset, "bytes", d.Length)
	if d.KeptIn != "" {
		details = append(details, "kept_in", d.KeptIn)
	}
	if d.Err != nil {
		details = append(details, "error", d.Err)
	}
	return details
}

// skipTo moves the reader to an event and its offset. Any event before that
// one is lost, and is reported and committed.
func (l *Log) skipTo(r *reader, number uint64, offset int64) {
	lost, from := span{r.next, number}.within(r.only), r.intact
	r.next, r.intact = number, offset
	if lost.len() == 0 {
		return
	}
	damage := Damage{Path: l.path(r.segment.name()), Offset: from, Length: offset - from}
	l.mu.Lock()
	damage.Events = int64(l.committed.missing(lost))
	r.segment.reusable = false // saveDamaged may link to it
	l.mu.Unlock()
	if damage.Events == 0 {
		return
	}
	if r.onDamage != nil {
		r.onDamage(damage)
		return
	}
	if damage.Length > 0 {
		damage.KeptIn, damage.Err = l.saveDamaged(damage, r.scan.file)
	}
	l.mu.Lock()
	l.remove(lost)
	l.mu.Unlock()
	if l.opts.OnDamage != nil {
		l.opts.OnDamage(damage)
	}
}

// FindDeleted reports whether someone has deleted a segment with uncommitted events
// since the last call.
func (l *Log) FindDeleted() (found bool) {
	for _, seg := range l.deletedSegments() {
		l.mu.Lock()
		found = found || !seg.deleted
		seg.deleted = true
		l.mu.Unlock()
	}
	return found
}

// reportDeleted counts the uncommitted events of deleted segments as lost. Read does
// that when it reaches them, but after Close nothing may be left to show that they
// existed.
func (l *Log) reportDeleted() {
	for _, seg := range l.deletedSegments() {
		l.mu.Lock()
		lost := span{seg.first, seg.end}
		damage := Damage{Path: l.path(seg.name()), Events: int64(l.committed.missing(lost)), Err: fs.ErrNotExist}
		l.remove(lost)
		l.mu.Unlock()
		if l.opts.OnDamage != nil {
			l.opts.OnDamage(damage)
		}
	}
}

// deletedSegments returns those that have uncommitted events and no file.
func (l *Log) deletedSegments() []*segment {
	l.mu.Lock()
	segments := slices.Clone(l.segments)
	l.mu.Unlock()
	entries, err := l.opts.FS.List(l.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	listed := map[string]bool{}
	for _, entry := range entries {
		listed[entry.Name] = true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(segments, func(seg *segment) bool {
		return listed[seg.name()] || l.committed.missing(span{seg.first, seg.end}) == 0
	})
}

// saveTornTail keeps a copy of an unreadable record at the end of the log. Most likely
// a crash cut its write short, but it may have been acknowledged after the last
// checkpoint and damaged since.
func (l *Log) saveTornTail() {
	torn := l.torn
	if torn.Length == 0 {
		return
	}
	file, err := l.opts.FS.OpenFile(torn.Path, os.O_RDONLY)
	if err == nil {
		defer file.Close()
		torn.KeptIn, err = l.saveDamaged(torn, file)
	}
	torn.Err = err
	l.opts.Logger.Info("dropping a half-written or damaged record at the end of the log", torn.Details()...)
}

// saveDamaged copies the damaged bytes to a file of their own. On a full disk it
// keeps the whole segment instead, by a link, which takes no space.
func (l *Log) saveDamaged(damage Damage, segment io.ReaderAt) (string, error) {
	segmentName := filepath.Base(damage.Path)
	name := fmt.Sprintf("%s.at-%d.damaged", segmentName, damage.Offset)
	if err := l.writeFile(name, io.NewSectionReader(segment, damage.Offset, damage.Length)); err != nil {
		_ = l.removeFile(name)
		name = segmentName + ".damaged"
		if linkErr := l.opts.FS.Link(damage.Path, l.path(name)); linkErr != nil && !errors.Is(linkErr, fs.ErrExist) {
			return "", errors.Join(err, linkErr)
		}
	}
	return l.path(name), l.opts.FS.SyncDir(l.dir)
}
