package tail

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"example.com/millrace/agent/internal/lines"
)

// A position is an entry of Flume's position file. Flume fails on any other key.
type position struct {
	Inode javaLong `json:"inode"`
	Pos   int64    `json:"pos"`
	File  string   `json:"file"`
}

// A javaLong is an inode as Java has it, which is negative from 2⁶³ on.
type javaLong int64

// UnmarshalJSON also takes an inode without a sign, as earlier releases wrote it.
func (n *javaLong) UnmarshalJSON(data []byte) error {
	if unsigned, err := strconv.ParseUint(string(data), 10, 64); err == nil {
		*n = javaLong(unsigned)
		return nil
	}
	return json.Unmarshal(data, (*int64)(n))
}

func parsePositions(data []byte) (positions []position, err error) {
	text, err := lines.Unmarked(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(text)
	}
	if err == nil {
		err = json.Unmarshal(data, &positions)
	}
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(positions, func(p position) bool { return p.Pos < 0 || p.File == "" }); i >= 0 {
		return nil, fmt.Errorf("entry %d has no file, or a negative pos", i+1)
	}
	return positions, nil
}
