package tail

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
)

const stateVersion = 2

// A state is one line of the state file. The first line has everything, and each later
// one what has changed. In version 1 the first is the only one.
type state struct {
	Version int `json:"version,omitempty"`
	// PositionSums are the checksums of the position file before and after it was last
	// written, since a crash can come between the two files.
	PositionSums []uint32             `json:"positionSums,omitempty"`
	Horizons     map[string]time.Time `json:"horizons,omitempty"`
	Files        []savedStream        `json:"files,omitempty"`
	Forgotten    []uint64             `json:"forgotten,omitempty"`
}

// A savedStream is a [stream] in the state file.
type savedStream struct {
	Serial uint64 `json:"serial"`
	fileID
	mark               // the safe position
	Path     string    `json:"path"`
	Group    string    `json:"group"`
	Name     string    `json:"name,omitempty"`   // if it is not Path
	Former   string    `json:"former,omitempty"` // the origin, if that is not Path
	Rotated  bool      `json:"rotated,omitempty"`
	Missing  bool      `json:"missing,omitempty"`
	Size     int64     `json:"size,omitempty"` // the extent
	Modified time.Time `json:"modified,omitzero"`

	Seen        fingerprint `json:"seen,omitzero"`
	Begun       time.Time   `json:"begun,omitzero"`
	Encoding    encoding    `json:"encoding,omitempty"`
	ArchiveSize int64       `json:"archiveSize,omitempty"`
	Unverified  bool        `json:"unverified,omitempty"`
	Unobserved  bool        `json:"unobserved,omitempty"`
	Absence     absence     `json:"absence,omitempty"`
	AbsentSince time.Time   `json:"absentSince,omitzero"`
}

func (s *stream) saved() savedStream {
	saved := savedStream{
		Serial: s.serial, fileID: s.id, mark: s.safe, Path: s.path, Group: s.group.Name,
		Rotated: s.rotated, Missing: s.file == nil, Size: s.extent, Modified: s.stamp.Modified,
		Seen: s.seen, Begun: s.begun, Encoding: s.encoding, Unverified: s.unverified, Unobserved: s.unobserved,
	}
	if s.name != s.path {
		saved.Name = s.name
	}
	if s.origin != s.path {
		saved.Former = s.origin
	}
	if s.archived {
		saved.ArchiveSize = s.stamp.Size
	}
	if s.file == nil {
		saved.Absence, saved.AbsentSince = s.absence, s.absentSince
	}
	return saved
}

// stream returns an absent stream whose group has only a name.
func (saved savedStream) stream() *stream {
	return &stream{
		serial: saved.Serial, id: saved.fileID, read: saved.mark, safe: saved.mark, path: saved.Path,
		lineage: lineage{&Group{Name: saved.Group}, cmp.Or(saved.Name, saved.Path), cmp.Or(saved.Former, saved.Path)},
		rotated: saved.Rotated, extent: saved.Size, stamp: stamp{cmp.Or(saved.ArchiveSize, saved.Seen.Pos), saved.Modified},
		seen: saved.Seen, begun: saved.Begun, encoding: saved.Encoding, archived: saved.ArchiveSize > 0,
		unverified: saved.Unverified, unobserved: saved.Unobserved || !saved.Rotated && !saved.Missing,
		absence: saved.Absence, absentSince: saved.AbsentSince,
	}
}

func (saved savedStream) valid() bool {
	const maxSamples = 60 // whose offsets fit in 63 bits
	return saved.Pos >= 0 && saved.Seen.Pos >= 0 && len(saved.Seen.Samples) < maxSamples && saved.Path != "" &&
		slices.Contains([]encoding{utf8Text, utf16LE, utf16BE}, saved.Encoding)
}

var errNewerState = errors.New("it was written by a later release")

// parseState returns the sum of the lines of a state file. With an error it still
// returns that of the lines before the fault.
func parseState(data []byte) (state, error) {
	var sum state
	streams := map[uint64]savedStream{}
	err := sum.addLines(data, streams)
	for _, serial := range slices.Sorted(maps.Keys(streams)) {
		sum.Files = append(sum.Files, streams[serial])
	}
	return sum, err
}

func (sum *state) addLines(data []byte, streams map[uint64]savedStream) error {
	for lines := json.NewDecoder(bytes.NewReader(data)); sum.Version == 0 || lines.More(); {
		var line state
		err := lines.Decode(&line) // sets Version even if another field has changed its type
		switch {
		case line.Version > stateVersion:
			return fmt.Errorf("%w: it has version %d, and this one reads up to %d", errNewerState, line.Version, stateVersion)
		case sum.Version > 0 && errors.Is(err, io.ErrUnexpectedEOF):
			return nil // a crash or a full disk cut the last line short
		case err != nil:
			return err
		case cmp.Or(sum.Version, line.Version) < 1:
			return errors.New("it has no version")
		case slices.ContainsFunc(line.Files, func(s savedStream) bool { return !s.valid() }):
			return errors.New("an entry is not valid")
		}
		sum.Version = cmp.Or(sum.Version, line.Version)
		if line.PositionSums != nil {
			sum.PositionSums = line.PositionSums
		}
		if line.Horizons != nil {
			sum.Horizons = line.Horizons
		}
		for _, s := range line.Files {
			if sum.Version == 1 {
				s.Serial = uint64(len(streams) + 1)
			}
			streams[s.Serial] = s
		}
		for _, serial := range line.Forgotten {
			delete(streams, serial)
		}
	}
	return nil
}
