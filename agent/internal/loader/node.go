package loader

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// build makes the component that s describes, from the keys that are left in s.
// The node has a Type only if that succeeded.
func build[T component.Component](l *loader, s *section, r *role, types component.Types[T], setup component.Setup) (node Node[T]) {
	node = Node[T]{
		Name: setup.Name, Counters: setup.Counters, Health: setup.Health, Goroutines: setup.Goroutines,
		Log: setup.Log, StateDir: setup.StateDir, Fingerprint: l.fingerprint(s),
	}

	name := types.DefaultName()
	typeKey := config.String(&name, "type", "").Word()
	if name == "" {
		typeKey.Required()
	}
	own := s.only("type")
	if !l.bind(own, typeKey) {
		return node
	}
	at := own.locator().find("type")
	s.anchor = at
	t, err := types.Find("type", name)
	if err != nil {
		shown := clip(l.values[at].secrets.mask(name))
		l.failWithAdvice(at, explainType(r, types, name, shown), offerRecipes(types, name, s.prefix))
		return node
	}

	defer func() {
		if cause := recover(); cause != nil {
			l.fail(at, "the %s panicked while it was configured: %s", r.noun, l.secretsOf(s).mask(fmt.Sprint(cause)))
		}
	}()
	node.Component = t.New()
	setup.Defines, setup.ConfDir, setup.Registry = l.opts.Defines, l.opts.ConfDir, l.opts.Registry
	setup.Claim = func(key, path string) {
		l.claims = append(l.claims, claim{path: path, key: key, owner: s, noun: r.noun, at: s.locator().find(key)})
	}
	if l.configure(s, r, node.Component, setup) {
		node.Type = t.Name
		l.consult(s, node.Component)
		l.noteFlumeReading(s, t.InFlume)
	}
	return node
}

// consult notes what a configured component has to offer to a check.
func (l *loader) consult(s *section, c component.Component) {
	for _, text := range component.DifferencesOf(c).Applicable() {
		l.differ(s.prefix, text)
	}
	if p, ok := c.(component.Prober); ok {
		l.probers = append(l.probers, prober{Prober: p, key: s.prefix, secrets: l.secretsOf(s)})
	}
}

// keyList is a component that is only its keys.
type keyList []config.Key

func (k keyList) Keys() []config.Key { return k }

// bind reads keys of the loader's own from s, and reports whether they are sound.
// Only a group, which has no component, leaves unknown keys for it.
func (l *loader) bind(s *section, keys ...config.Key) bool {
	return l.configure(s, groupRole, keyList(keys), component.Setup{})
}

// configure gives c the keys of s, and reports each problem at its line.
func (l *loader) configure(s *section, r *role, c component.Component, setup component.Setup) bool {
	props := make(config.Properties, len(s.entries))
	for _, e := range s.entries {
		props[e.rest] = l.value(s, e).text
	}
	keys := c.Keys()
	l.warnOfCase(s, keys)
	warnings, err := component.Build(c, props, setup)
	l.noteComments(s, keys, warnings)

	where, mask := s.locator(), l.secretsOf(s).masker()
	for _, w := range warnings {
		switch w.Kind {
		case config.UnknownKey:
			l.warn(where.find(w.Key), "%s", l.explainKey(r, w))
		case config.HarmlessKey:
			l.harmless = append(l.harmless, w.Key)
		default:
			l.warn(where.find(w.Key), "%s", mask(w.Message))
		}
	}
	for _, fault := range component.Faults(err) {
		if wrong, ok := errors.AsType[*config.ConfigError](fault); ok {
			at := where.find(wrong.Key)
			l.fail(at, "%s", l.describe(r, wrong, at, mask))
		} else {
			l.fail(where.find(""), "%s", mask(fault.Error()))
		}
	}
	return err == nil
}

// describe words a fault without its key. A value that holds a secret is shown
// as it was written.
func (l *loader) describe(r *role, wrong *config.ConfigError, at *setting, mask func(string) string) string {
	var parts []string
	switch {
	case errors.Is(wrong.Err, config.ErrIgnoredSecurity):
		parts = append(parts, wrong.Err.Error()+l.ownersHint(r, wrong.Key))
	case wrong.Err != nil:
		parts = append(parts, mask(wrong.Err.Error()))
	}
	if wrong.Want != "" && wrong.Want != "text" {
		parts = append(parts, "want "+wrong.Want)
	}
	text := cmp.Or(strings.Join(parts, "; "), "not valid")
	switch v := l.values[at]; {
	case wrong.Value == "":
		return text
	case v.secrets != "":
		return fmt.Sprintf("the value of %q: %s", clip(strings.TrimSpace(at.raw)), text)
	case strings.Contains(v.text, wrong.Value):
		return fmt.Sprintf("%q: %s", clip(wrong.Value), text)
	default:
		return fmt.Sprintf("%q: %s", clip(mask(wrong.Value)), text)
	}
}

func (l *loader) secretsOf(s *section) secrets {
	var all []byte
	for _, e := range s.entries {
		all = append(all, l.value(s, e).secrets...)
	}
	return secrets(all)
}

// warnOfCase points out keys that work here and not in Flume.
func (l *loader) warnOfCase(s *section, keys []config.Key) {
	written := make(map[string]bool, len(s.entries))
	for _, e := range s.entries {
		written[e.rest] = true
	}
	var names []string
	for _, key := range keys {
		if spec := key.Spec(); !spec.Unused {
			names = append(append(names, spec.Name), spec.Aliases...)
		}
	}
	for _, e := range s.entries {
		if slices.Contains(names, e.rest) {
			continue
		}
		for _, name := range names {
			if prefix, isFamily := strings.CutSuffix(name, "<name>"); isFamily && len(e.rest) > len(prefix) {
				name = prefix + e.rest[len(prefix):]
			}
			if strings.EqualFold(name, e.rest) && !written[name] {
				l.otherCase(e.setting, name)
				break
			}
		}
	}
}

// fingerprint sums the keys and values of s, in whatever order they are written.
func (l *loader) fingerprint(s *section) [sha256.Size]byte {
	lines := []string{s.prefix}
	for _, e := range s.entries {
		if text := l.value(s, e).text; text != "" {
			lines = append(lines, fmt.Sprintf("%q=%q", e.rest, text))
		}
	}
	slices.Sort(lines)
	return sha256.Sum256([]byte(strings.Join(lines, "\n")))
}
