package sloghandler

import (
	"log/slog"
	"slices"
	"strings"
)

// A picker finds the attributes that become headers. It never changes.
type picker struct {
	names   []string
	replace func(groups []string, a slog.Attr) slog.Attr // may be nil
	groups  []string                                     // from WithGroup
	picks   []pick                                       // from WithAttrs, one for each name
}

// A pick is the best match so far for one name.
type pick struct {
	found bool
	depth int // the number of groups around it
	value string
}

func newPicker(opts *Options) picker {
	names := slices.Clone(opts.HeaderAttrs)
	return picker{names: names, replace: opts.ReplaceAttr, picks: make([]pick, len(names))}
}

func (p picker) withGroup(name string) picker {
	p.groups = slices.Concat(p.groups, []string{name})
	return p
}

func (p picker) withAttrs(attrs []slog.Attr) picker {
	if len(p.names) == 0 {
		return p
	}
	d := &draft{picks: slices.Clone(p.picks), groups: slices.Clone(p.groups)}
	for _, a := range attrs {
		p.visit(d, a)
	}
	p.picks = d.picks
	return p
}

// addHeaders sets in d the headers that come from r and from With.
func (p *picker) addHeaders(d *draft, r *slog.Record) {
	if len(p.names) == 0 {
		return
	}
	d.picks, d.groups = append(d.picks[:0], p.picks...), append(d.groups[:0], p.groups...)
	for a := range r.Attrs {
		p.visit(d, a)
	}
	for i, pick := range d.picks {
		if pick.found {
			d.headers.Set(p.names[i], pick.value)
		}
	}
}

// visit notes in d.picks what matches in a, which is inside d.groups.
func (p *picker) visit(d *draft, a slog.Attr) {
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
			p.visit(d, member)
		}
		d.groups = d.groups[:depth]
		return
	}
	for i, name := range p.names {
		if best := &d.picks[i]; matches(name, d.groups, a.Key) && (!best.found || depth <= best.depth) {
			if shown := p.shown(d.groups, a); shown.Key != "" {
				*best = pick{found: true, depth: depth, value: shown.Value.String()}
			}
		}
	}
}

// shown returns a as the body has it.
func (p *picker) shown(groups []string, a slog.Attr) slog.Attr {
	if p.replace != nil {
		a = p.replace(groups, a)
		a.Value = a.Value.Resolve()
	}
	return a
}

// matches reports whether name is key, after none or more of its nearest groups.
func matches(name string, groups []string, key string) bool {
	rest, ok := strings.CutSuffix(name, key)
	for i := len(groups) - 1; ok && rest != "" && i >= 0; i-- {
		if rest, ok = strings.CutSuffix(rest, "."); ok {
			rest, ok = strings.CutSuffix(rest, groups[i])
		}
	}
	return ok && rest == ""
}
