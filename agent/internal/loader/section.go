package loader

import (
	"slices"
	"strings"
)

// A section is the settings under one prefix, such as a1.sources.r1. Each step
// of loading removes the settings that it understands, so those that remain are unknown.
type section struct {
	name    string // the last part of the prefix
	prefix  string
	entries []entry
	// anchor is where to report a key that is missing.
	anchor *setting
	// filtered is whether its values may refer to a config filter.
	filtered bool
	// These are the values that Flume would read, set when the component is built. Each
	// is 0 if the type has no such limit.
	flumeBatchSize, flumeTransactionCapacity int
	// These are the files that the component has said it reads and writes.
	fileInputs  []func(path string) bool
	fileOutputs []fileOutput
}

// An entry is a setting, with the part of its key after the section's prefix.
type entry struct {
	rest string
	*setting
}

func (s *section) child(name string, entries []entry) *section {
	child := &section{name: name, prefix: s.prefix + "." + name, entries: entries, anchor: s.anchor, filtered: s.filtered}
	if len(entries) > 0 {
		child.anchor = entries[0].setting
	}
	return child
}

// remove takes out the entries that match, and returns them.
func (s *section) remove(match func(rest string) bool) (removed []entry) {
	s.entries = slices.DeleteFunc(s.entries, func(e entry) bool {
		matches := match(e.rest)
		if matches {
			removed = append(removed, e)
		}
		return matches
	})
	return removed
}

// cutKey moves the key called name, in any letter case, to a section of its own.
func (s *section) cutKey(name string) *section {
	part := *s
	part.entries = s.remove(func(rest string) bool { return strings.EqualFold(name, rest) })
	return &part
}

// cutPrefix moves the keys that start with name, in any letter case, and a dot to a new section.
func (s *section) cutPrefix(name string, r *report) *section {
	entries := s.remove(func(rest string) bool {
		first, _, nested := strings.Cut(rest, ".")
		return nested && strings.EqualFold(first, name)
	})
	taken := make(map[string]bool, len(entries))
	for _, e := range entries {
		taken[e.rest] = true
	}
	var kept []entry
	for _, e := range entries {
		first, rest, _ := strings.Cut(e.rest, ".")
		if exact := name + "." + rest; first != name {
			if taken[exact] {
				r.warn(e.setting, "ignored, because %s is also set", shorten(exact))
				continue
			}
			taken[exact] = true
			r.warnOfOtherCase(e.setting, name)
		}
		kept = append(kept, entry{rest, e.setting})
	}
	return s.child(name, kept)
}

func (r *report) warnOfOtherCase(at *setting, meant string) {
	r.warn(at, "taken as %s; Flume would ignore this key, because its letter case differs", shorten(meant))
	r.noteDifference(at.key, differsInCase)
}

// split moves each key of the form name.rest to a section of that name.
func (s *section) split() map[string]*section {
	groups := map[string][]entry{}
	for _, e := range s.remove(func(rest string) bool { return strings.Contains(rest, ".") }) {
		name, rest, _ := strings.Cut(e.rest, ".")
		groups[name] = append(groups[name], entry{rest, e.setting})
	}
	parts := make(map[string]*section, len(groups))
	for name, entries := range groups {
		parts[name] = s.child(name, entries)
	}
	return parts
}

// A locator finds the settings of a section, by the rest of their keys.
type locator struct {
	*section
	byKey map[string]*setting
}

func (s *section) locator() locator {
	byKey := make(map[string]*setting, 2*len(s.entries))
	for _, e := range s.entries {
		byKey[strings.ToLower(e.rest)] = e.setting
	}
	for _, e := range s.entries {
		byKey[e.rest] = e.setting
	}
	return locator{s, byKey}
}

// find returns the setting of key or, if key is not set, a placeholder on the line of
// the section's anchor.
func (l locator) find(key string) *setting {
	for _, spelling := range []string{key, strings.ToLower(key)} {
		if s := l.byKey[spelling]; s != nil {
			return s
		}
	}
	return &setting{key: strings.TrimSuffix(l.prefix+"."+key, "."), file: l.anchor.file, line: l.anchor.line}
}
