package loader

import (
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/millrace/agent/plan"
	"example.com/millrace/config"
)

// A setting is one key, as written, and its place in a file.
type setting struct {
	key, raw string
	file     string
	line     int
	// parsed is the file that has it, or nil. column is set only in the result of within.
	parsed *config.File
	column int
	// warnings are about how it is written, and are reported only if it is used.
	warnings []string
	// unescapedUnicode is whether it is written with characters outside ASCII.
	unescapedUnicode bool
}

// A document is the keys of every file, for all of their agents.
type document struct {
	settings []*setting // in written order
	byKey    map[string]*setting
	agents   []string
}

// read merges the files, and then the properties. It returns nil if a file
// cannot be read, or there is no agent.
func read(opts plan.Options, r *report) *document {
	d := &document{byKey: map[string]*setting{}}
	readable := true
	for _, path := range opts.Files {
		file, err := config.ParseFile(path)
		if err != nil {
			reportUnreadable(r, path, err)
			readable = false
			continue
		}
		d.merge(path, file)
	}
	if !readable {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(opts.Properties)) {
		d.set(key, opts.Properties[key], "", 0)
	}
	d.agents = d.findAgents()
	if d.agents == nil {
		r.fail(wholeFile(opts), "no agent is defined: want keys such as a1.sources, a1.channels and a1.sinks")
		return nil
	}
	return d
}

// wholeFile returns where to report a problem that has no line.
func wholeFile(opts plan.Options) *setting {
	if len(opts.Files) == 0 {
		return &setting{}
	}
	return &setting{file: opts.Files[0]}
}

var uri = regexp.MustCompile(`^(?i:https?://|classpath:)`)

func reportUnreadable(r *report, path string, err error) {
	at := &setting{file: path}
	if uri.MatchString(path) {
		// The address is not repeated, since it may hold a password.
		r.fail(&setting{}, "configuration from a URL is not supported: save it to a file")
	} else if syntax, ok := errors.AsType[*config.SyntaxError](err); ok {
		at.line = syntax.Line
		r.fail(at, "%s", syntax.Message)
	} else if system, ok := errors.AsType[*fs.PathError](err); ok {
		r.fail(at, "cannot read the file: %v", system.Err)
	} else {
		r.fail(at, "%v", errors.Unwrap(err))
	}
}

func (d *document) merge(path string, file *config.File) {
	warnings := map[int][]string{}
	for _, w := range file.Warnings {
		warnings[w.Line] = append(warnings[w.Line], w.Message)
	}
	for _, e := range file.Entries {
		s := d.set(e.Key, e.Value, path, e.Line)
		s.warnings = append(s.warnings, warnings[e.Line]...)
		s.parsed, s.unescapedUnicode = file, e.UnescapedUnicode
	}
}

// set adds a key or replaces its value.
func (d *document) set(key, value, file string, line int) *setting {
	key = strings.TrimSpace(key)
	s := d.byKey[key]
	if s == nil {
		s = &setting{key: key}
		d.byKey[key] = s
		d.settings = append(d.settings, s)
	}
	s.raw, s.file, s.line, s.parsed, s.unescapedUnicode = value, file, line, nil, false
	return s
}

// findAgents returns the names that have a list of components, in written order.
func (d *document) findAgents() []string {
	var names []string
	for _, s := range d.settings {
		name, list, _ := strings.Cut(s.key, ".")
		if name != "" && slices.Contains(lists, strings.ToLower(list)) {
			names = append(names, name)
		}
	}
	return distinct(names)
}

// agentNames lists the agents for a message.
func (d *document) agentNames() string {
	const enough = 100 // to fill the length that shorten allows
	return shorten(strings.Join(d.agents[:min(len(d.agents), enough)], ", "))
}

// distinct returns names without duplicates, in order.
func distinct[T comparable](names []T) []T {
	seen := make(map[T]bool, len(names))
	var kept []T
	for _, name := range names {
		if !seen[name] {
			seen[name] = true
			kept = append(kept, name)
		}
	}
	return kept
}
