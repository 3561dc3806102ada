package sloghandler

import (
	"log/slog"
	"slices"
	"strings"
)

// A headerMatcher finds the attributes that become headers. It never changes.
type headerMatcher struct {
	names   []string
	replace func(groups []string, a slog.Attr) slog.Attr // may be nil
	groups  []string                                     // from WithGroup
	best    []match                                      // from WithAttrs, one for each name
}

// A match is the best match so far for one name.
type match struct {
	found bool
	depth int // the number of groups around it
	value string
}

func newHeaderMatcher(opts *Options) headerMatcher {
	names := slices.Clone(opts.HeaderAttrs)
	return headerMatcher{names: names, replace: opts.ReplaceAttr, best: make([]match, len(names))}
}

func (m headerMatcher) withGroup(name string) headerMatcher {
	m.groups = slices.Concat(m.groups, []string{name})
	return m
}

func (m headerMatcher) withAttrs(attrs []slog.Attr) headerMatcher {
	if len(m.names) == 0 {
		return m
	}
	d := &entry{best: slices.Clone(m.best), groups: slices.Clone(m.groups)}
	for _, a := range attrs {
		m.visit(d, a)
	}
	m.best = d.best
	return m
}

// addHeaders sets in d the headers that come from r and from With.
func (m *headerMatcher) addHeaders(d *entry, r *slog.Record) {
	if len(m.names) == 0 {
		return
	}
	d.best, d.groups = append(d.best[:0], m.best...), append(d.groups[:0], m.groups...)
	for a := range r.Attrs {
		m.visit(d, a)
	}
	for i, match := range d.best {
		if match.found {
			d.headers.Set(m.names[i], match.value)
		}
	}
}

// visit records in d.best the matches in a, which is inside d.groups.
func (m *headerMatcher) visit(d *entry, a slog.Attr) {
	kind := a.Value.Kind()
	if kind == slog.KindLogValuer {
		a.Value = a.Value.Resolve()
		kind = a.Value.Kind()
	}
	depth := len(d.groups)
	if kind == slog.KindGroup {
		if a.Key != "" {
			d.groups = append(d.groups, a.Key)
		}
		for _, member := range a.Value.Group() {
			m.visit(d, member)
		}
		d.groups = d.groups[:depth]
		return
	}
	for i, name := range m.names {
		if best := &d.best[i]; matches(name, d.groups, a.Key) && (!best.found || depth <= best.depth) {
			if replaced := m.replaced(d.groups, a); replaced.Key != "" {
				*best = match{found: true, depth: depth, value: replaced.Value.String()}
			}
		}
	}
}

// replaced returns a as it appears in the body.
func (m *headerMatcher) replaced(groups []string, a slog.Attr) slog.Attr {
	if m.replace != nil {
		a = m.replace(groups, a)
		a.Value = a.Value.Resolve()
	}
	return a
}

// matches reports whether name is key, after zero or more of its nearest groups.
func matches(name string, groups []string, key string) bool {
	rest, ok := strings.CutSuffix(name, key)
	for i := len(groups) - 1; ok && rest != "" && i >= 0; i-- {
		rest, ok = strings.CutSuffix(rest, ".")
		if ok {
			rest, ok = strings.CutSuffix(rest, groups[i])
		}
	}
	return ok && rest == ""
}
