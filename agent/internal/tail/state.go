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
	Size     int64     `json:"size,omitempty"` // stream.knownSize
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
		Rotated: s.rotated, Missing: s.file == nil, Size: s.knownSize, Modified: s.stat.Modified,
		Seen: s.seen, Begun: s.firstModified, Encoding: s.encoding, Unverified: s.unverified, Unobserved: s.unobserved,
	}
	if s.name != s.path {
		saved.Name = s.name
	}
	if s.origin != s.path {
		saved.Former = s.origin
	}
	if s.archived {
		saved.ArchiveSize = s.stat.Size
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
		logInfo: logInfo{&Group{Name: saved.Group}, cmp.Or(saved.Name, saved.Path), cmp.Or(saved.Former, saved.Path)},
		rotated: saved.Rotated, knownSize: saved.Size, stat: fileStat{cmp.Or(saved.ArchiveSize, saved.Seen.Pos), saved.Modified},
		seen: saved.Seen, firstModified: saved.Begun, encoding: saved.Encoding, archived: saved.ArchiveSize > 0,
		unverified: saved.Unverified, unobserved: saved.Unobserved || !saved.Rotated && !saved.Missing,
		absence: saved.Absence, absentSince: saved.AbsentSince,
	}
}

func (saved savedStream) valid() bool {
	const maxSamples = 60 // whose offsets fit in 63 bits
	return saved.Pos >= 0 && saved.Seen.Pos >= 0 && len(saved.Seen.Samples) < maxSamples && saved.Path != "" &&
		slices.Contains([]encoding{utf8Text, utf16LE, utf16BE}, saved.Encoding)
}

var errNewerState = errors.New("the state file was written by a newer release of Millrace")

// parseState merges the lines of a state file. With an error it still returns the result
// of the lines before the damaged one.
func parseState(data []byte) (state, error) {
	var merged state
	streams := map[uint64]savedStream{}
	err := merged.addLines(data, streams)
	for _, serial := range slices.Sorted(maps.Keys(streams)) {
		merged.Files = append(merged.Files, streams[serial])
	}
	return merged, err
}

func (merged *state) addLines(data []byte, streams map[uint64]savedStream) error {
	for lines := json.NewDecoder(bytes.NewReader(data)); merged.Version == 0 || lines.More(); {
		var line state
		err := lines.Decode(&line) // sets Version even if another field has changed its type
		switch {
		case line.Version > stateVersion:
			return fmt.Errorf("%w: it has version %d, and this release reads up to %d", errNewerState, line.Version, stateVersion)
		case merged.Version > 0 && errors.Is(err, io.ErrUnexpectedEOF):
			return nil // a crash or a full disk cut the last line short
		case err != nil:
			return err
		case cmp.Or(merged.Version, line.Version) < 1:
			return errors.New("the first line has no version")
		case slices.ContainsFunc(line.Files, func(s savedStream) bool { return !s.valid() }):
			return errors.New("an entry is not valid")
		}
		merged.Version = cmp.Or(merged.Version, line.Version)
		if line.PositionSums != nil {
			merged.PositionSums = line.PositionSums
		}
		if line.Horizons != nil {
			merged.Horizons = line.Horizons
		}
		for _, s := range line.Files {
			if merged.Version == 1 {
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
