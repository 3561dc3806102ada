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
	"unicode/utf8"
)

const stateVersion = 2

// A state is one line of the state file. The first line has everything, and each later
// one what has changed. In version 1 the first is the only one.
type state struct {
	Version int `json:"version,omitempty"`
	// PositionSums are the checksums of the position file before and after it was last
	// written, since a crash can come between the two files.
	PositionSums []uint32             `json:"positionSums,omitempty"`
	FirstStarts  map[string]time.Time `json:"horizons,omitempty"`
	Files        []savedStream        `json:"files,omitempty"`
	Forgotten    []uint64             `json:"forgotten,omitempty"`
}

// A savedStream is a [stream] in the state file.
type savedStream struct {
	Serial uint64 `json:"serial"`
	fileID
	mark               // the safe position
	Path     savedPath `json:"path"`
	Group    string    `json:"group"`
	Name     savedPath `json:"name,omitempty"`   // if it is not Path
	Origin   savedPath `json:"former,omitempty"` // if it is not Path
	Rotated  bool      `json:"rotated,omitempty"`
	Missing  bool      `json:"missing,omitempty"`
	Size     int64     `json:"size,omitempty"` // stream.knownSize
	Modified time.Time `json:"modified,omitzero"`

	Seen          fingerprint `json:"seen,omitzero"`
	FirstModified time.Time   `json:"begun,omitzero"`
	Created       int64       `json:"created,omitempty"`
	Encoding      encoding    `json:"encoding,omitempty"`
	ArchiveSize   int64       `json:"archiveSize,omitempty"`
	Unverified    bool        `json:"unverified,omitempty"`
	Unobserved    bool        `json:"unobserved,omitempty"`
	Absence       absence     `json:"absence,omitempty"`
	AbsentSince   time.Time   `json:"absentSince,omitzero"`
}

// A savedPath is a path, which may have any bytes. A JSON string can hold only UTF-8, so
// any other path is saved as a rawPath.
type savedPath string

type rawPath struct {
	Bytes []byte `json:"base64"`
}

func (p savedPath) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(p)) {
		return json.Marshal(string(p))
	}
	return json.Marshal(rawPath{[]byte(p)})
}

func (p *savedPath) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, (*string)(p))
	}
	var raw rawPath
	err := json.Unmarshal(data, &raw)
	*p = savedPath(raw.Bytes)
	return err
}

func (s *stream) saved() savedStream {
	saved := savedStream{
		Serial: s.serial, fileID: s.id, mark: s.safe, Path: savedPath(s.path), Group: s.group.Name,
		Rotated: s.rotated, Missing: s.file == nil, Size: s.knownSize, Modified: s.stat.Modified,
		Seen: s.seen, FirstModified: s.firstModified, Created: s.created, Encoding: s.encoding, Unverified: s.unverified, Unobserved: s.unobserved,
	}
	if s.name != s.path {
		saved.Name = savedPath(s.name)
	}
	if s.origin != s.path {
		saved.Origin = savedPath(s.origin)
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
		serial: saved.Serial, id: saved.fileID, read: saved.mark, safe: saved.mark, path: string(saved.Path),
		logInfo: logInfo{&Group{Name: saved.Group}, string(cmp.Or(saved.Name, saved.Path)), string(cmp.Or(saved.Origin, saved.Path))},
		rotated: saved.Rotated, knownSize: saved.Size, stat: fileStat{cmp.Or(saved.ArchiveSize, saved.Seen.Pos), saved.Modified},
		seen: saved.Seen, firstModified: saved.FirstModified, created: saved.Created, encoding: saved.Encoding, archived: saved.ArchiveSize > 0,
		unverified: saved.Unverified, unobserved: saved.Unobserved || !saved.Rotated && !saved.Missing,
		absence: saved.Absence, absentSince: saved.AbsentSince,
	}
}

func (saved savedStream) valid() bool {
	const maxSamples = 60 // whose offsets fit in 63 bits
	return saved.Sum.Length >= 0 && saved.Pos >= saved.Sum.Length && saved.Seen.Pos >= 0 && len(saved.Seen.Samples) < maxSamples && saved.Path != "" &&
		slices.Contains([]encoding{utf8Text, utf16LE, utf16BE}, saved.Encoding)
}

var errNewerState = errors.New("the state file was written by a newer release of Millrace")

// parseState merges the lines of a state file. With an error it still returns the result
// of the lines before the damaged one.
func parseState(data []byte) (state, error) {
	var merged state
	streams := map[uint64]savedStream{}
	err := merged.addLines(data, streams)
	merged.Files = slices.SortedFunc(maps.Values(streams), func(a, b savedStream) int { return cmp.Compare(a.Serial, b.Serial) })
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
		if line.FirstStarts != nil {
			merged.FirstStarts = line.FirstStarts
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
