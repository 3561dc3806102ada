package tail

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/millrace/internal/filesys"
)

const (
	stateVersion = 1

	stateSuffix = ".millrace"
	lockSuffix  = ".lock"
	tempSuffix  = ".tmp"
)

// A position is an entry of Flume's position file. Flume fails on any other key.
type position struct {
	Inode uint64 `json:"inode"`
	Pos   int64  `json:"pos"`
	File  string `json:"file"`
}

// state is what the position file has no room for.
type state struct {
	Version int `json:"version"`
	// PositionSums are the checksums of the position file before and after this
	// save, since a crash can come between the two files.
	PositionSums []uint32    `json:"positionSums"`
	Files        []savedFile `json:"files"`
	Horizon      time.Time   `json:"horizon,omitzero"`
}

type savedFile struct {
	fileID
	mark
	Path     string    `json:"path"`
	Group    string    `json:"group"`
	Former   string    `json:"former,omitempty"`
	Rotated  bool      `json:"rotated,omitempty"`
	Missing  bool      `json:"missing,omitempty"`
	Size     int64     `json:"size,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
}

// A store is the position file, and the state beside it.
type store struct {
	path string
	log  *slog.Logger
	sum  uint32 // of the position file on disk
}

// saved is what a store holds. Loading gives files or positions, whichever are newer.
type saved struct {
	files     []savedFile
	positions []position
	horizon   time.Time
	damaged   bool // so a file with no position may yet have been begun
}

func (s *store) owns(path string) bool {
	rest, found := strings.CutPrefix(path, s.path)
	return found && slices.Contains([]string{"", stateSuffix, lockSuffix, tempSuffix}, rest)
}

func (s *store) load() (saved, error) {
	own, err := s.loadState()
	if err != nil {
		return saved{}, err
	}
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved{}, nil // removing it is how Flume's users start afresh
	}
	if err != nil {
		return saved{}, err
	}
	s.sum = checksum(data)
	positions, err := parsePositions(data)
	switch {
	case err != nil:
		s.log.Warn("the position file is empty or damaged, so lines may be sent again", "file", s.path, "error", err)
		return saved{files: own.Files, horizon: own.Horizon, damaged: true}, nil
	case slices.Contains(own.PositionSums, s.sum):
		return saved{files: own.Files, horizon: own.Horizon}, nil
	default:
		return saved{positions: positions}, nil
	}
}

// CountPositions returns for how many files a follower would find a position in
// the position file at path, or in the state beside it. It changes neither.
func CountPositions(path string) (int, error) {
	found, err := (&store{path: path, log: slog.New(slog.DiscardHandler)}).load()
	return len(found.files) + len(found.positions), err
}

func parsePositions(data []byte) (positions []position, err error) {
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &positions); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(positions, func(p position) bool { return p.Pos < 0 || p.File == "" }); i >= 0 {
		return nil, fmt.Errorf("entry %d has no file, or a negative pos", i+1)
	}
	return positions, nil
}

// loadState returns the zero state if there is none to use.
func (s *store) loadState() (state, error) {
	path := s.path + stateSuffix
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state{}, nil
	}
	if err != nil {
		return state{}, err
	}
	var own state
	err = json.Unmarshal(data, &own) // sets Version even if another field has changed its type
	if own.Version > stateVersion {
		return state{}, fmt.Errorf("%s has version %d, and this release reads up to %d", path, own.Version, stateVersion)
	}
	if err == nil && slices.ContainsFunc(own.Files, func(f savedFile) bool { return f.Pos < 0 }) {
		err = errors.New("a position is negative")
	}
	if err != nil {
		s.log.Warn("the state is damaged, so only the position file is used", "file", path, "error", err)
		return state{}, nil
	}
	return own, nil
}

func (s *store) save(now saved) error {
	theirs, err := json.Marshal(now.positions)
	if err != nil {
		return err
	}
	ours, err := json.Marshal(state{Version: stateVersion, PositionSums: []uint32{s.sum, checksum(theirs)}, Files: now.files, Horizon: now.horizon})
	if err != nil {
		return err
	}
	if err := s.replace(s.path+stateSuffix, ours); err != nil {
		return err
	}
	if err := s.replace(s.path, theirs); err != nil {
		return err
	}
	s.sum = checksum(theirs)
	return nil
}

func (s *store) replace(path string, data []byte) error {
	return filesys.Replace(path, s.path+tempSuffix, data, 0o600)
}
