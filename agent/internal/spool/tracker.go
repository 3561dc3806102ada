package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"

	"example.com/millrace/internal/filesys"
)

const (
	trackerVersion = 1
	trackerPrefix  = ".millrace-"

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

// A checkpoint is a position, with the format and the samples that show whether it is still valid.
type checkpoint struct {
	Format string `json:"format"`
	position
	Samples [2]sample `json:"samples"`
}

// isBegun is false for the zero checkpoint, before which no event has been made.
func (p checkpoint) isBegun() bool { return p != checkpoint{} }

func (p checkpoint) isValid() bool { return min(p.Offset, p.Skip) >= 0 }

type trackerFile struct {
	Version int `json:"version"`
	scope
	// Files has its paths escaped, since a name need not be UTF-8.
	Files map[string]checkpoint `json:"files"`
}

func escapeName(name string) string { return url.PathEscape(filepath.ToSlash(name)) }

// unescapeName refuses a path that leads out of the spool.
func unescapeName(escaped string) (name string, ok bool) {
	name, err := url.PathUnescape(escaped)
	name = filepath.FromSlash(name)
	return name, err == nil && filepath.IsLocal(name)
}

// A tracker is the file that holds the safe positions, and its lock. One goroutine
// may save while another uses the other methods.
type tracker struct {
	stem  string // the path of its files, without their extensions
	scope scope  // of the reader that uses it

	held    *filesys.FileLock
	isEmpty atomic.Bool // whether there is nothing on disk for an empty save to change
}

func newTracker(cfg *Config) *tracker {
	return &tracker{stem: filepath.Join(cfg.TrackerDir, trackerPrefix+url.QueryEscape(cfg.Reader)), scope: scopeOf(cfg)}
}

func (t *tracker) watchListPath() string { return t.stem + ".watched.jsonl" }

func (t *tracker) lock() (err error) {
	_ = t.unlock() // any earlier lock is on a file that was deleted
	dir := filepath.Dir(t.stem)
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return fmt.Errorf("cannot create the tracker directory: %w", err)
	}
	if t.held, err = filesys.Lock(t.stem + ".lock"); err != nil {
		return fmt.Errorf("cannot lock the tracker in %s: %w", dir, err)
	}
	return nil
}

func (t *tracker) unlock() error {
	err := t.held.Close()
	t.held = nil
	return err
}

// load returns the positions, and the scope of the reader that saved them.
func (t *tracker) load(log *slog.Logger) (map[string]checkpoint, scope, error) {
	path, checkpoints := t.stem+".json", map[string]checkpoint{}
	content, err := os.ReadFile(path)
	t.isEmpty.Store(errors.Is(err, fs.ErrNotExist) && t.scope == scope{})
	if errors.Is(err, fs.ErrNotExist) {
		return checkpoints, scope{}, nil
	} else if err != nil {
		return nil, scope{}, err
	}
	var file trackerFile
	err = json.Unmarshal(content, &file)
	if file.Version > trackerVersion {
		return nil, scope{}, fmt.Errorf("%s has version %d, and this program reads up to %d: upgrade, or delete it to read unfinished files from the beginning",
			path, file.Version, trackerVersion)
	}
	if err != nil || file.Version < 1 {
		log.Warn("the tracker file is damaged; reading unfinished files from the beginning", "path", path)
		return checkpoints, scope{}, nil //nolint:nilerr // duplicates are better than reading nothing
	}
	for key, p := range file.Files {
		if name, ok := unescapeName(key); ok && p.isValid() {
			checkpoints[name] = p
		}
	}
	return checkpoints, file.scope, nil
}

func (t *tracker) save(checkpoints map[string]checkpoint) error {
	if len(checkpoints) == 0 && t.isEmpty.Load() {
		return nil
	}
	file := trackerFile{Version: trackerVersion, scope: t.scope, Files: make(map[string]checkpoint, len(checkpoints))}
	for name, p := range checkpoints {
		file.Files[escapeName(name)] = p
	}
	content, err := json.Marshal(file)
	if err != nil {
		return err
	}
	err = replaceFile(t.stem+".json", content)
	t.isEmpty.Store(err == nil && len(checkpoints) == 0)
	return err
}

func replaceFile(path string, content []byte) error {
	return filesys.Replace(path, path+".tmp", content, fileMode)
}
