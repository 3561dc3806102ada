package spool

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"sync"
	"sync/atomic"
)

// A watchRecord is one line of a watch list's file. It replaces any earlier one
// for the same path.
type watchRecord struct {
	marker
	Path   string `json:"path"`
	Origin string `json:"origin,omitzero"`
	Delete bool   `json:"delete,omitzero"`
	// Ended means that the path is no longer watched.
	Ended bool `json:"ended,omitzero"`
}

// slackRecords is how far the file may outgrow twice the list before it is rewritten.
const slackRecords = 1000

// A watchList has the watched files, and a copy of them on disk. That is a log
// of changes, since the list can be too long to write at each of them.
type watchList struct {
	path    string
	files   map[string]*watchedFile // by name
	records int                     // in the file

	unsynced atomic.Bool // whether a record has been appended since the last sync

	mu   sync.Mutex // guards the rest for sync, which runs on another goroutine
	file *os.File   // open to append, or nil
	err  error      // why the file lacks a change, if it does
}

func newWatchList(path string) *watchList {
	return &watchList{path: path, files: map[string]*watchedFile{}}
}

// load adds the files on disk to those that the list has.
func (l *watchList) load() error {
	files, err := readWatchList(l.path)
	if err != nil {
		return err
	}
	maps.Copy(files, l.files)
	l.files = files
	l.setFile(nil, nil)
	if len(l.files) > 0 {
		l.rewrite()
	}
	return nil
}

func readWatchList(path string) (map[string]*watchedFile, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseWatchList(content), nil
}

// parseWatchList skips a line that it cannot read, such as one that a crash truncated.
func parseWatchList(content []byte) map[string]*watchedFile {
	files := map[string]*watchedFile{}
	for line := range bytes.Lines(content) {
		var r watchRecord
		if json.Unmarshal(line, &r) != nil || r.Version != trackerVersion {
			continue
		}
		name, ok := unescapeName(r.Path)
		delete(files, name)
		origin, hasOrigin := unescapeName(r.Origin)
		if ok && hasOrigin && !r.Ended && r.Checkpoint.isValid() {
			files[name] = &watchedFile{name: name, origin: origin, delete: r.Delete, stamp: r.stamp, checkpoint: r.Checkpoint, since: r.time()}
		}
	}
	return files
}

func (w *watchedFile) record() watchRecord {
	return watchRecord{marker: marker{trackerVersion, w.stamp, w.checkpoint}, Path: escapeName(w.name), Origin: escapeName(w.origin), Delete: w.delete}
}

func (l *watchList) add(w *watchedFile) {
	l.files[w.name] = w
	l.append(w.record())
}

func (l *watchList) remove(name string) {
	if l.files[name] != nil {
		delete(l.files, name)
		l.append(watchRecord{marker: marker{Version: trackerVersion}, Path: escapeName(name), Ended: true})
	}
}

func (l *watchList) append(r watchRecord) {
	switch {
	case l.err != nil: // the next repair includes it
	case l.file == nil || l.records > 2*len(l.files)+slackRecords:
		l.rewrite()
	default:
		l.records++
		if err := json.NewEncoder(l.file).Encode(r); err != nil {
			l.setFile(nil, err)
		}
		l.unsynced.Store(true)
	}
}

// repair writes the whole list again, if the last write failed.
func (l *watchList) repair() {
	if l.err != nil {
		l.rewrite()
	}
}

func (l *watchList) rewrite() {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	for _, w := range l.files {
		_ = encoder.Encode(w.record()) // strings and numbers cannot fail
	}
	if err := replaceFile(l.path, content.Bytes()); err != nil {
		l.setFile(nil, err)
		return
	}
	l.records = len(l.files)
	l.setFile(os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND, 0))
}

func (l *watchList) setFile(file *os.File, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		_ = l.file.Close() // what it holds has been or will be written again
	}
	l.file, l.err = file, err
}

// sync makes the changes durable, or says why they are not on disk.
func (l *watchList) sync() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	unsynced := l.unsynced.Swap(false)
	if l.file == nil || !unsynced {
		return l.err
	}
	return l.file.Sync()
}

func (l *watchList) close() error {
	if l.file == nil {
		return nil
	}
	return l.file.Close()
}
