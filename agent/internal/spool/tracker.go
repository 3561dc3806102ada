package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/internal/filesys"
)

const (
	trackerVersion = 1
	// saveInterval bounds what a crash repeats. A sync for each batch would cost
	// most of the speed.
	saveInterval = 250 * time.Millisecond

	dirMode  = 0o750
	fileMode = 0o640
)

// A position lies between two events of a file.
type position struct {
	// Offset is a byte at which the format can start to read.
	Offset int64 `json:"offset"`
	// Skip counts what has been sent from there: Avro records, or bytes of text
	// after its conversion to UTF-8.
	Skip int64 `json:"skip,omitzero"`
	// Pieces counts the events already made of a line that is being split.
	Pieces int `json:"pieces,omitzero"`
}

// A place is a position, and what must be unchanged for it to hold.
type place struct {
	Format string `json:"format"`
	position
	Samples [2]sample `json:"samples"`
}

type trackerFile struct {
	Version int `json:"version"`
	// Files has its paths escaped, since a name need not be UTF-8.
	Files map[string]place `json:"files"`
}

// A tracker keeps the place reached in each file that is begun but not finished.
type tracker struct {
	path   string
	lock   io.Closer
	places map[string]place // by path from the top of the spool
	dirty  bool
	stored int // places on disk
	saved  time.Time
}

func openTracker(dir, reader string, log *slog.Logger) (*tracker, error) {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return nil, fmt.Errorf("cannot make the tracker directory: %w", err)
	}
	stem := filepath.Join(dir, ".millrace-"+url.QueryEscape(reader))
	lock, err := filesys.Lock(stem + ".lock")
	if err != nil {
		return nil, fmt.Errorf("cannot lock the tracker in %s: %w", dir, err)
	}
	t := &tracker{path: stem + ".json", lock: lock, places: map[string]place{}, saved: time.Now()}
	if err := t.load(log); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return t, nil
}

func (t *tracker) load(log *slog.Logger) error {
	content, err := os.ReadFile(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var file trackerFile
	err = json.Unmarshal(content, &file)
	if file.Version > trackerVersion {
		return fmt.Errorf("%s has version %d, and this program reads up to %d: upgrade, or delete it to read unfinished files from the top",
			t.path, file.Version, trackerVersion)
	}
	if err != nil || file.Version < 1 {
		log.Warn("the tracker is damaged, so unfinished files are read from the top", "path", t.path)
		return nil //nolint:nilerr // to repeat events is better than to read none
	}
	for key, p := range file.Files {
		if name, err := url.PathUnescape(key); err == nil && min(p.Offset, p.Skip) >= 0 {
			t.places[filepath.FromSlash(name)] = p
		}
	}
	t.stored = len(file.Files)
	return nil
}

func (t *tracker) set(name string, p place) { t.places[name], t.dirty = p, true }

func (t *tracker) forget(name string) {
	if _, ok := t.places[name]; ok {
		delete(t.places, name)
		t.dirty = true
	}
}

func (t *tracker) due() bool { return time.Since(t.saved) >= saveInterval }

func (t *tracker) save() error {
	if !t.dirty || len(t.places)+t.stored == 0 {
		return nil
	}
	defer func() { t.saved = time.Now() }()
	file := trackerFile{Version: trackerVersion, Files: make(map[string]place, len(t.places))}
	for name, p := range t.places {
		file.Files[url.PathEscape(filepath.ToSlash(name))] = p
	}
	content, err := json.Marshal(file)
	if err != nil {
		return err
	}
	if err := replaceFile(t.path, content); err != nil {
		return err
	}
	t.dirty, t.stored = false, len(t.places)
	return nil
}

func (t *tracker) close() error { return errors.Join(t.save(), t.lock.Close()) }

func replaceFile(path string, content []byte) error {
	return filesys.Replace(path, path+".tmp", content, fileMode)
}
