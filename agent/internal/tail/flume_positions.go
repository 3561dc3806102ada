package tail

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/millrace/agent/internal/smallfile"
)

// A position is an entry of Flume's position file. Flume fails on any other key.
type position struct {
	Inode javaLong `json:"inode"`
	Pos   javaLong `json:"pos"`
	File  string   `json:"file"`
}

// A javaLong is a signed 64-bit number, as in Java, so an inode is negative from 2⁶³ on.
type javaLong int64

// UnmarshalJSON takes "4" and 4.0 too, as Flume does, and a large inode without a sign,
// as earlier releases wrote it.
func (n *javaLong) UnmarshalJSON(data []byte) error {
	digits := strings.TrimSuffix(strings.Trim(string(data), `"`), ".0")
	if unsigned, err := strconv.ParseUint(digits, 10, 64); err == nil {
		*n = javaLong(unsigned)
		return nil
	}
	signed, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return fmt.Errorf("inode and pos must be whole numbers, got %.40s", data)
	}
	*n = javaLong(signed)
	return nil
}

// stateOf returns the state that Flume's positions stand for.
func stateOf(positions []position) (s state) {
	for _, p := range positions {
		path := resolve(p.File)
		s.Files = append(s.Files, savedStream{
			fileID: fileID{Inode: uint64(p.Inode)}, mark: mark{Pos: int64(p.Pos)}, Path: savedPath(path), Name: savedPath(p.File),
			Missing: true, Unverified: p.Pos > 0 || uncompressed(path) != path,
		})
	}
	return s
}

func parsePositions(data []byte) (positions []position, err error) {
	if err := json.Unmarshal(smallfile.Text(data), &positions); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(positions, func(p position) bool { return p.Pos < 0 || p.File == "" }); i >= 0 {
		return nil, fmt.Errorf("entry %d has no file, or a negative pos", i+1)
	}
	return positions, nil
}
