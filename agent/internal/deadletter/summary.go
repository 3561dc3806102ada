package deadletter

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/internal/eventjson"
)

const (
	// maxGroups bounds the memory for reasons that all differ. Further ones are grouped by
	// their component alone.
	maxGroups = 1000
	// maxReason is how much of a reason is compared and kept.
	maxReason = 1000

	otherReasons  = "(other reasons)"
	invalidReason = "(not a valid dead letter)"
)

// variableParts finds what differs between two cases of one reason: quoted text, and numbers.
var variableParts = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[0-9]+`)

// A Group is the dead letters of one component, whose reasons differ only in numbers and
// quoted text.
type Group struct {
	// Component is empty for the lines that are not valid dead letters.
	Component string `json:"component"`
	// Reason is that of the first in the file.
	Reason string    `json:"reason"`
	Events int64     `json:"events"`
	First  time.Time `json:"first,omitzero"`
	Last   time.Time `json:"last,omitzero"`
}

// Summarize groups the dead letters in the file at path, the largest group first. It only
// reads, so the file may be in use. A missing file has none.
func Summarize(path string) ([]*Group, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	s := summary{byKey: map[groupKey]*Group{}}
	err = eachLine(file, info.Size(), func(l line) error { s.add(l); return nil })
	slices.SortStableFunc(s.groups, func(a, b *Group) int { return cmp.Compare(b.Events, a.Events) })
	return s.groups, err
}

type groupKey struct{ component, pattern string }

type summary struct {
	decoder eventjson.Decoder
	groups  []*Group
	byKey   map[groupKey]*Group
	// Most lines have the reason of the line before.
	lastReason, lastPattern string
}

func (s *summary) add(l line) {
	component := l.field(&s.decoder, "component")
	reason := invalidReason
	if component != "" {
		reason = l.field(&s.decoder, "reason")
	}
	g := s.groupOf(component, reason[:min(len(reason), maxReason)])
	g.Events++
	at, err := time.Parse(time.RFC3339Nano, l.field(&s.decoder, "time"))
	if err != nil {
		return // a line that someone else wrote need have no time
	}
	if g.First.IsZero() || at.Before(g.First) {
		g.First = at
	}
	if at.After(g.Last) {
		g.Last = at
	}
}

func (s *summary) groupOf(component, reason string) *Group {
	if reason != s.lastReason {
		s.lastReason, s.lastPattern = reason, variableParts.ReplaceAllLiteralString(reason, "#")
	}
	key := groupKey{component, s.lastPattern}
	if s.byKey[key] == nil && len(s.groups) >= maxGroups {
		reason, key.pattern = otherReasons, otherReasons
	}
	if s.byKey[key] == nil {
		g := &Group{Component: component, Reason: strings.Clone(reason)}
		s.byKey[key], s.groups = g, append(s.groups, g)
	}
	return s.byKey[key]
}
