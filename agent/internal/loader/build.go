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
	node = Node[T]{Setup: setup, Fingerprint: l.fingerprint(s), section: s}

	name := types.DefaultName()
	typeKey := config.String(&name, "type", "").Word()
	if name == "" {
		typeKey.Required()
	}
	at, ok := l.bindKey(s, typeKey)
	if !ok {
		return node
	}
	s.anchor = at
	t, err := types.Find("type", name)
	if err != nil {
		shown := shorten(l.values[at].secrets.mask(name))
		l.add(at, Error, explainType(r, types, name, shown), offerRecipes(types, name, s.prefix))
		return node
	}

	defer func() {
		if cause := recover(); cause != nil {
			l.fail(at, "the %s panicked during configuration: %s", r.noun, l.secretsOf(s).mask(fmt.Sprint(cause)))
		}
	}()
	node.Component = t.New()
	setup.Agent, setup.Defines, setup.ConfDir, setup.Registry = l.opts.Agent, l.opts.Defines, l.opts.ConfDir, l.opts.Registry
	setup.Claim = func(key, path string) {
		l.claims = append(l.claims, claim{path: path, key: key, owner: s, noun: r.noun, at: s.locator().find(key)})
	}
	setup.ReadsFiles = func(matches func(string) bool) { s.fileInputs = append(s.fileInputs, matches) }
	setup.WritesFiles = func(key, example string) {
		s.fileOutputs = append(s.fileOutputs, fileOutput{example: example, at: s.locator().find(key)})
	}
	setup.Listens = func(listener component.Listener) { l.noteListener(s, listener) }
	if !l.configure(s, r, node.Component, setup) {
		return node
	}
	node.Type = t.Name
	for _, text := range component.DifferencesOf(node.Component).Applicable() {
		l.noteDifference(s.prefix, text)
	}
	l.noteFlumeReading(s, t.InFlume)
	if p, ok := any(node.Component).(component.Prober); ok {
		l.probers = append(l.probers, prober{Prober: p, key: s.prefix, secrets: l.secretsOf(s)})
		node.NewProber = proberMaker(t, l.properties(s), setup)
	}
	return node
}

// keyList is a component that is only its keys.
type keyList []config.Key

func (k keyList) Keys() []config.Key { return k }

// bindKey removes a key that the loader itself reads from s, and binds it. It returns
// where the key is set, and whether its value is valid.
func (l *loader) bindKey(s *section, key config.Key) (at *setting, ok bool) {
	name := key.Spec().Name
	own := s.cutKey(name)
	return own.locator().find(name), l.configure(own, groupRole, keyList{key}, component.Setup{})
}

func (l *loader) properties(s *section) config.Properties {
	props := make(config.Properties, len(s.entries))
	for _, e := range s.entries {
		props[e.rest] = l.value(s, e).text
	}
	return props
}

// configure gives c the keys of s, and reports each problem at its line.
func (l *loader) configure(s *section, r *role, c component.Component, setup component.Setup) bool {
	props := l.properties(s)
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
		if configErr, ok := errors.AsType[*config.ConfigError](fault); ok {
			at := where.find(configErr.Key)
			l.fail(at.within(l.values[at].text, configErr), "%s", l.describe(r, configErr, at, mask))
		} else {
			l.fail(where.find(""), "%s", mask(fault.Error()))
		}
	}
	return err == nil
}

// describe returns the message for an error, without its key. A value that contains a
// secret is shown as written, before substitution.
func (l *loader) describe(r *role, configErr *config.ConfigError, at *setting, mask func(string) string) string {
	var parts []string
	switch {
	case errors.Is(configErr.Err, config.ErrIgnoredSecurity):
		parts = append(parts, configErr.Err.Error()+l.ownersHint(r, configErr.Key))
	case configErr.Err != nil:
		parts = append(parts, mask(configErr.Err.Error()))
	}
	if configErr.Want != "" && configErr.Want != "text" {
		parts = append(parts, "want "+configErr.Want)
	}
	text := cmp.Or(strings.Join(parts, "; "), "not valid")
	switch v := l.values[at]; {
	case configErr.Value == "":
		return text
	case v.secrets != "":
		return fmt.Sprintf("the value of %q: %s", shorten(strings.TrimSpace(at.raw)), text)
	case strings.Contains(v.text, configErr.Value):
		return fmt.Sprintf("%q: %s", shorten(configErr.Value), text)
	default:
		return fmt.Sprintf("%q: %s", shorten(mask(configErr.Value)), text)
	}
}

func (l *loader) secretsOf(s *section) secrets {
	var all []byte
	for _, e := range s.entries {
		all = append(all, l.value(s, e).secrets...)
	}
	return secrets(all)
}

// warnOfCase warns of keys whose letter case works here but not in Flume.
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
				l.warnOfOtherCase(e.setting, name)
				break
			}
		}
	}
}

// fingerprint hashes the keys and values of s, in whatever order they are written.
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
