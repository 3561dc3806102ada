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
	lockName       = "lock"
	journalVersion = 1
	// maxObsoleteLines is how many obsolete lines, beyond one for each file, trigger a rewrite.
	maxObsoleteLines = 4096
)

var errNewerVersion = errors.New("written by a newer version of Millrace")

// An entry holds what is needed to finish an in-use file.
type entry struct {
	Root  string `json:"root"` // the file system
	Path  string `json:"path"`
	Final string `json:"final,omitempty"`
	// The first Offset bytes are committed. The file is valid if it ends there or at
	// Offset+Length, and has a partial write if it ends in between. That stays true whatever
	// is written later, so a stale entry never causes committed events to be truncated.
	Offset int64 `json:"offset,omitempty"`
	Length int64 `json:"length,omitempty"`
	Done   bool  `json:"done,omitempty"`
}

func (e entry) url() string { return e.Root + e.Path }

// validSize returns how much to keep of the file, if it has size bytes.
func (e entry) validSize(size int64) int64 {
	if e.Offset < size && size-e.Offset < e.Length {
		return e.Offset
	}
	return size
}

// A journal lists a sink's files that are in use, so that they can be finished
// after a crash. No event depends on it, so when its file cannot be written it is
// kept in memory only, until restore succeeds. It is safe for concurrent use.
type journal struct {
	dir string
	log *slog.Logger

	mu      sync.Mutex       // guards the fields below
	entries map[string]entry // by URL
	changes map[string]entry // since takeChanges; nil until its first call
	loaded  bool             // whether entries includes the previous run's files
	closed  bool

	lock  *filesys.FileLock
	file  journalFile // nil if the journal must be rewritten
	lines int

	err error // why the file is out of date
	// stale are the entries that the file may still have while err is set. A new file
	// at one of those paths would be repaired by the old file's lengths.
	stale map[string]entry
}

// A journalFile is an [os.File], except in tests.
type journalFile interface {
	io.WriteCloser
	Stat() (fs.FileInfo, error)
	Sync() error
}

// openJournal also returns the files left by a previous run. It fails only if another
// process has locked the journal, or a newer version wrote it.
func openJournal(dir string, log *slog.Logger) (*journal, []entry, error) {
	j := &journal{dir: dir, log: log, entries: map[string]entry{}}
	leftovers, err := j.load()
	if errors.Is(err, filesys.ErrLocked) || errors.Is(err, errNewerVersion) {
		j.unlock()
		return nil, nil, err
	}
	j.recordFailure(err)
	return j, leftovers, nil
}

func (j *journal) path() string { return filepath.Join(j.dir, journalName) }

// load takes the lock and, the first time, reads the previous run's files.
func (j *journal) load() (leftovers []entry, err error) {
	err = j.takeLock()
	if err != nil || j.loaded {
		return nil, err
	}
	text, err := os.ReadFile(j.path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries, err := parseJournal(j.path(), text, j.log)
	if err != nil {
		return nil, err
	}
	for key, e := range entries {
		if _, inUse := j.entries[key]; !inUse {
			j.entries[key] = e
			leftovers = append(leftovers, e)
		}
	}
	j.loaded = true
	return leftovers, nil
}

// takeLock creates the directory and locks it, unless the held lock file still exists.
func (j *journal) takeLock() (err error) {
	if j.lock.IsIntact() {
		return nil
	}
	j.unlock()
	if err := filesys.MakeDir(j.dir); err != nil {
		return err
	}
	j.lock, err = filesys.Lock(filepath.Join(j.dir, lockName))
	return err
}

func (j *journal) unlock() {
	_ = j.lock.Close() // nothing is written to it
	j.lock = nil
}

// restore rewrites the journal if its file is out of date or has been deleted. If the
// previous run's journal was unreadable until now, it returns that journal's files.
func (j *journal) restore() (leftovers []entry, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.isIntact() {
		return nil, nil
	}
	leftovers, err = j.load()
	if err == nil {
		err = j.rewrite()
	}
	j.recordFailure(err)
	return leftovers, j.err
}

func (j *journal) isIntact() bool {
	if j.file == nil {
		return j.err == nil && len(j.entries) == 0
	}
	info, err := j.file.Stat()
	return err == nil && filesys.IsAt(j.path(), info)
}

func encodeJournal(entries []entry) []byte {
	header := fmt.Appendf(nil, `{"version":%d}`+"\n", journalVersion)
	return append(header, encodeEntries(entries)...)
}

func encodeEntries(entries []entry) []byte {
	var text bytes.Buffer
	lines := json.NewEncoder(&text)
	for _, e := range entries {
		_ = lines.Encode(e) // strings and numbers cannot fail
	}
	return text.Bytes()
}

// parseJournal returns the entries in the text of a file, and logs any damaged lines.
func parseJournal(file string, text []byte, log *slog.Logger) (map[string]entry, error) {
	entries, damaged := map[string]entry{}, 0
	for line := range bytes.Lines(text) {
		var record struct {
			Version int `json:"version"` // only in the header
			entry
		}
		err := json.Unmarshal(line, &record)
		switch {
		case err != nil && !bytes.HasSuffix(line, []byte("\n")): // a partial last line, left by a crash
		case record.Version > journalVersion:
			return nil, fmt.Errorf("%s: %w: the format version is %d, and only version %d is supported", file, errNewerVersion, record.Version, journalVersion)
		case record.Version > 0:
		case record.Done:
			delete(entries, record.url())
		case err != nil || record.Path == "" || record.Final == "" || record.Offset < 0:
			damaged++
		default:
			entries[record.url()] = record.entry
		}
	}
	if damaged > 0 {
		log.Warn("the list of open files is corrupt; some files may keep their in-use names", "file", file, "lines", damaged)
	}
	return entries, nil
}

// add lists a file that is about to be created, unless its path is listed already.
func (j *journal) add(e entry) (added bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, listed := j.entries[e.url()]
	_, stale := j.stale[e.url()]
	if listed || stale {
		return false
	}
	j.record(e)
	return true
}

func (j *journal) update(e entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.record(e)
}

func (j *journal) remove(e entry) { j.update(entry{Root: e.Root, Path: e.Path, Done: true}) }

func (j *journal) record(e entry) {
	if j.closed {
		return
	}
	j.entries[e.url()] = e
	if j.changes != nil {
		j.changes[e.url()] = e
	}
	switch {
	case j.err != nil:
	case j.file == nil || j.lines > 2*len(j.entries)+maxObsoleteLines:
		j.recordFailure(j.rewrite())
	default:
		j.lines++
		j.recordFailure(json.NewEncoder(j.file).Encode(e))
	}
	if e.Done { // only now, so that a failure above counts it as stale
		delete(j.entries, e.url())
	}
}

// sync makes every entry survive a power cut, or fails.
func (j *journal) sync() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file != nil {
		j.recordFailure(j.file.Sync())
	}
	return j.err
}

func (j *journal) all() []entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Values(j.entries))
}

// takeChanges returns the latest entry of each file that has changed since the previous call.
func (j *journal) takeChanges() []entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	changes := slices.Collect(maps.Values(j.changes))
	j.changes = map[string]entry{}
	return changes
}

func (j *journal) rewrite() error {
	j.closeFile()
	if err := j.takeLock(); err != nil {
		return err
	}
	text := encodeJournal(slices.Collect(maps.Values(j.entries)))
	if err := filesys.Replace(j.path(), j.path()+".new", text, 0o600); err != nil {
		return err
	}
	file, err := os.OpenFile(j.path(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	j.file, j.lines, j.err, j.stale = file, len(j.entries), nil, nil
	return nil
}

// recordFailure stops writing after an error, so that nothing is appended to half a line.
func (j *journal) recordFailure(err error) {
	if err == nil {
		return
	}
	if j.err == nil {
		j.stale = maps.Clone(j.entries)
	}
	j.err = fmt.Errorf("cannot save the list of open files: %w", err)
	j.closeFile()
}

func (j *journal) closeFile() {
	if j.file != nil {
		_ = j.file.Close() // the lines that must be durable have been synced
		j.file = nil
	}
}

// close returns how many files are left for the next run, and any error in saving them.
func (j *journal) close() (left int, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer j.unlock()
	if j.loaded && len(j.entries) > 0 && !j.isIntact() && !j.closed {
		j.recordFailure(j.rewrite())
	}
	j.closed = true
	j.closeFile()
	if j.loaded && len(j.entries) == 0 && j.lock != nil {
		_ = os.Remove(j.path()) // harmless if it fails: every listed file is finished
	}
	return len(j.entries), j.err
}
