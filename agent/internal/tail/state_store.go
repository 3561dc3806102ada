package tail

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

const (
	stateSuffix = ".millrace"
	lockSuffix  = ".lock"
	tempSuffix  = ".tmp"

	// minJournal is how many bytes of changes the state file may always hold.
	minJournal = 1 << 20
)

var errNotWritten = errors.New("the state file has not been written yet")

// A store is the position file, and the state beside it. It is safe for concurrent use.
type store struct {
	path     string
	resolved string // path, with the links to its directory resolved
	log      *slog.Logger
	replace  func(path string, data []byte) error

	exporting sync.Mutex // is held while the position file is replaced, and so to change sums

	mu      sync.Mutex // guards the rest
	lock    *filesys.FileLock
	journal *os.File // the state file, or nil if it must be written anew
	first   int      // the size of its first line
	later   int      // the size of its later lines
	sums    []uint32 // the checksums that the position file may have, the likeliest first
}

// loaded is what a store held at the start.
type loaded struct {
	state             // has version 0 if it was made from Flume's position file
	written time.Time // the modification time of the file that it came from
	damaged bool      // the position file is damaged, so a file with no position may have been partly read
}

func (s *store) owns(path string) bool {
	rest, found := strings.CutPrefix(path, s.resolved)
	return found && slices.Contains([]string{"", lockSuffix, tempSuffix, stateSuffix, stateSuffix + tempSuffix}, rest)
}

// open takes the lock. On a full disk it leaves that to the first write.
func (s *store) open() error {
	if err := filesys.CheckOwnerIfRoot(s.path); err != nil {
		return err
	}
	err := s.takeLock()
	s.resolved = filepath.Join(resolve(filepath.Dir(s.path)), filepath.Base(s.path))
	if seglog.IsDiskFull(err) {
		return nil
	}
	return err
}

// takeLock also recreates the directory and the lock file if they have been deleted.
func (s *store) takeLock() error {
	if s.lock.IsIntact() {
		return nil
	}
	if err := filesys.MakeDir(filepath.Dir(s.path)); err != nil {
		return err
	}
	lock, err := filesys.Lock(s.path + lockSuffix)
	if err != nil {
		return fmt.Errorf("cannot lock the position file %s (each source needs its own): %w", s.path, err)
	}
	_ = s.lock.Close() // its file is gone
	s.lock = lock
	return nil
}

func (s *store) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeJournal()
	lock := s.lock
	s.lock = nil
	return lock.Close()
}

func (s *store) closeJournal() {
	if s.journal != nil {
		_ = s.journal.Close() // its writes were checked
		s.journal = nil
	}
}

// load prefers the state, unless someone else has written the position file since.
func (s *store) load() (loaded, error) {
	own, err := s.loadState()
	if err != nil {
		return loaded{}, err
	}
	data, exported, err := readWithTime(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return loaded{}, nil // removing it is how Flume's users start afresh
	}
	if err != nil {
		return loaded{}, err
	}
	s.sums = []uint32{checksum(data)}
	positions, err := parsePositions(data)
	switch {
	case err != nil:
		s.log.Warn("the position file is empty or damaged, so lines may be sent again", "file", s.path, "error", err)
		own.damaged = true
	case !slices.Contains(own.PositionSums, s.sums[0]):
		return loaded{state: stateOf(positions), written: exported}, nil
	}
	return own, nil
}

// loadState returns the zero state if there is none to use.
func (s *store) loadState() (loaded, error) {
	path := s.path + stateSuffix
	data, written, err := readWithTime(path)
	if errors.Is(err, fs.ErrNotExist) {
		return loaded{}, nil
	}
	if err != nil {
		return loaded{}, err
	}
	own, err := parseState(data)
	if errors.Is(err, errNewerState) {
		return loaded{}, fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		s.log.Warn("the state file is damaged, so lines may be sent again", "file", path, "error", err)
	}
	return loaded{state: own, written: written}, nil
}

func readWithTime(path string) ([]byte, time.Time, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, time.Time{}, err
	}
	data, err := os.ReadFile(path)
	return data, info.ModTime(), err
}

// continues reports whether s is the same store as the closed previous, and nobody
// else has written the position file since.
func (s *store) continues(previous *store) bool {
	if s.path != previous.path {
		return false
	}
	data, err := os.ReadFile(s.path)
	if err == nil && !slices.Contains(previous.sums, checksum(data)) {
		return false
	}
	s.sums = previous.sums
	return true
}

// CountPositions returns for how many files a follower would find a position in
// the position file at path, or in the state beside it. It changes neither.
func CountPositions(path string) (int, error) {
	found, err := (&store{path: path, log: slog.New(slog.DiscardHandler)}).load()
	return len(found.Files), err
}

// needsRewrite reports whether the next write must hold the whole state: because the
// file is gone or broken, or has become mostly changes.
func (s *store) needsRewrite() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.journal == nil || s.later > max(minJournal, s.first) {
		return true
	}
	open, err := s.journal.Stat()
	return err != nil || !filesys.IsAt(s.path+stateSuffix, open)
}

// rewrite replaces the state file with one that has only whole.
func (s *store) rewrite(whole state) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeJournal()
	if err := s.takeLock(); err != nil {
		return err
	}
	whole.Version, whole.PositionSums = stateVersion, s.sums
	line, err := json.Marshal(whole)
	if err != nil {
		return err
	}
	path := s.path + stateSuffix
	if err := s.replace(path, append(line, '\n')); err != nil {
		return err
	}
	s.first, s.later = len(line), 0
	s.journal, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

// append adds a line of changes, and returns the file that has it. The line survives a crash
// of the process at once, and a power failure once the next export has synced that file.
func (s *store) append(changes state) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.journal == nil {
		return nil, errNotWritten
	}
	line, err := json.Marshal(changes)
	if err != nil {
		return nil, err
	}
	n, err := s.journal.Write(append(line, '\n'))
	s.later += n
	if err != nil {
		s.closeJournal()
	}
	return s.journal, err
}

func (s *store) hasPositionFile() bool {
	_, err := os.Stat(s.path)
	return !isAbsent(err)
}

// export replaces the position file with data, and syncs the state.
func (s *store) export(data []byte) error {
	s.exporting.Lock()
	defer s.exporting.Unlock()
	// Until the position file has been replaced, either version counts as this source's.
	sum := checksum(data)
	s.setSums(append(slices.Clone(s.sums[:min(1, len(s.sums))]), sum))
	journal, err := s.append(state{PositionSums: s.sums})
	if err != nil {
		return err
	}
	// If it has been closed, a rewrite has already synced its content.
	if err := journal.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		return err
	}
	if err := s.replace(s.path, data); err != nil {
		return err
	}
	s.setSums([]uint32{sum})
	return nil
}

func (s *store) setSums(sums []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sums = sums
}

func replaceFile(path string, data []byte) error {
	err := filesys.Replace(path, path+tempSuffix, data, 0o600)
	if err != nil {
		_ = os.Remove(path + tempSuffix) // it would only take up space
	}
	return err
}
