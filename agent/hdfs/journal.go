package hdfs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"example.com/millrace/internal/filesys"
)

const (
	journalName    = "open-files.jsonl"
	journalVersion = 1
	// journalSlack is how many lines may be out of date, besides one for each file.
	journalSlack = 4096
)

type journalHeader struct {
	Version int `json:"version"`
}

// An entry is what it takes to finish a file that is in use.
type entry struct {
	Root  string `json:"root"` // the file system
	Path  string `json:"path"`
	Final string `json:"final,omitempty"`
	// The file is whole if it ends at Offset or at Offset+Length, and torn in
	// between. That stays true whatever is written later, so an entry that is out
	// of date never cuts off committed events.
	Offset int64 `json:"offset,omitempty"`
	Length int64 `json:"length,omitempty"`
	Done   bool  `json:"done,omitempty"`
}

func (e entry) key() string { return e.Root + "\x00" + e.Path }

// wholePart returns how much to keep of the file, if it has size bytes.
func (e entry) wholePart(size int64) int64 {
	if e.Offset < size && size-e.Offset < e.Length {
		return e.Offset
	}
	return size
}

// A journal lists a sink's files that are in use, so that they can be finished
// after a crash. It is safe for concurrent use.
type journal struct {
	path string
	lock io.Closer

	mu       sync.Mutex // guards the fields below
	entries  map[string]entry
	file     *os.File // nil if the journal has to be written anew
	lines    int
	unsynced bool // whether a file has been added since the last sync
	closed   bool
}

// openJournal also returns the files that an earlier run left.
func openJournal(dir string, log *slog.Logger) (*journal, []entry, error) {
	if err := filesys.MakeDir(dir); err != nil {
		return nil, nil, err
	}
	lock, err := filesys.Lock(filepath.Join(dir, "lock"))
	if err != nil {
		return nil, nil, err
	}
	j := &journal{path: filepath.Join(dir, journalName), lock: lock}
	text, err := os.ReadFile(j.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errors.Join(err, lock.Close())
	}
	var damaged int
	if j.entries, damaged, err = parseJournal(text); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", j.path, err), lock.Close())
	}
	if damaged > 0 {
		log.Warn("the list of open files is damaged, so some may keep their in-use names", "file", j.path, "lines", damaged)
	}
	return j, slices.Collect(maps.Values(j.entries)), nil
}

func parseJournal(text []byte) (entries map[string]entry, damaged int, err error) {
	entries = map[string]entry{}
	for line := range bytes.Lines(text) {
		var record struct {
			journalHeader
			entry
		}
		switch err := json.Unmarshal(line, &record); {
		case err != nil && !bytes.HasSuffix(line, []byte("\n")): // cut short by a crash
		case record.Version > journalVersion:
			return nil, 0, fmt.Errorf("version %d is from a later Millrace; this one reads version %d", record.Version, journalVersion)
		case record.Version > 0:
		case record.Done:
			delete(entries, record.key())
		case err != nil || record.Path == "" || record.Final == "" || record.Offset < 0:
			damaged++
		default:
			entries[record.key()] = record.entry
		}
	}
	return entries, damaged, nil
}

// add lists a file that is about to be created. It fails with fs.ErrExist if the
// path is listed already.
func (j *journal) add(e entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, listed := j.entries[e.key()]; listed {
		return fs.ErrExist
	}
	err := j.record(e)
	if err != nil {
		delete(j.entries, e.key())
	}
	j.unsynced = true
	return err
}

func (j *journal) update(e entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.record(e)
}

// drop cannot fail: finishing a file a second time does nothing.
func (j *journal) drop(e entry) { _ = j.update(entry{Root: e.Root, Path: e.Path, Done: true}) }

func (j *journal) record(e entry) error {
	if j.closed {
		return fs.ErrClosed
	}
	if j.entries[e.key()] = e; e.Done {
		delete(j.entries, e.key())
	}
	if j.file == nil || j.lines > 2*len(j.entries)+journalSlack {
		return j.rewrite()
	}
	j.lines++
	return j.check(json.NewEncoder(j.file).Encode(e))
}

// sync makes the added files' entries survive a power cut.
func (j *journal) sync() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case !j.unsynced:
		return nil
	case j.file == nil:
		return j.rewrite()
	}
	err := j.check(j.file.Sync())
	j.unsynced = err != nil
	return err
}

func (j *journal) rewrite() error {
	j.closeFile()
	var text bytes.Buffer
	lines := json.NewEncoder(&text)
	err := lines.Encode(journalHeader{journalVersion})
	for _, e := range j.entries {
		err = errors.Join(err, lines.Encode(e))
	}
	if err == nil {
		err = filesys.Replace(j.path, j.path+".new", text.Bytes(), 0o600)
	}
	if err == nil {
		j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
		j.lines = len(j.entries)
	}
	return j.check(err)
}

// check sees to it that nothing is appended to half a line.
func (j *journal) check(err error) error {
	if err == nil {
		return nil
	}
	j.closeFile()
	return fmt.Errorf("cannot keep the list of open files: %w", err)
}

func (j *journal) closeFile() {
	if j.file != nil {
		_ = j.file.Close() // what matters in it has been synced
		j.file = nil
	}
}

// close returns how many files are left for the next run.
func (j *journal) close() (left int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	j.closeFile()
	if len(j.entries) == 0 {
		_ = os.Remove(j.path) // if it stays, it lists nothing
	}
	_ = j.lock.Close()
	return len(j.entries)
}
