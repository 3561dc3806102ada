package config

import (
	"maps"
	"slices"
	"strings"
)

// Prefix declares a family of keys, such as hosts.<name> for the prefix
// "hosts.". [Bind] replaces *dst with their trimmed values, by the rest of each
// key. The prefix matches in any letter case and the rest keeps its own. A key
// that is declared by name does not join the family.
//
// Values keep any trailing comment; [TrimComment] drops it.
func Prefix(dst *Properties, prefix, help string) Key {
	return &family{dst: dst, prefix: prefix, help: help}
}

// placeholder stands for the rest of a key in the name of a family.
const placeholder = "<name>"

type family struct {
	dst          *Properties
	prefix, help string
}

func (f *family) Spec() Spec {
	return Spec{Name: f.prefix + placeholder, Help: f.help, Type: "family", Valid: "text"}
}

func (f *family) bind(b *binder) {
	members := make(map[string][]property)
	for _, prop := range b.props {
		rest, ok := f.cut(prop.key)
		if ok && !b.declared[prop.name] {
			members[rest] = append(members[rest], prop)
			b.collected[prop.key] = true
		}
	}
	*f.dst = make(Properties, len(members))
	for _, rest := range slices.Sorted(maps.Keys(members)) {
		if prop, ok := b.choose(Spec{}, f.prefix+rest, members[rest], false); ok {
			(*f.dst)[rest] = prop.value
		}
	}
}

// cut returns what follows the prefix in key, if key is of this family.
func (f *family) cut(key string) (rest string, ok bool) {
	key = strings.TrimSpace(key)
	n := len(f.prefix)
	if len(key) <= n || !strings.EqualFold(key[:n], f.prefix) {
		return "", false
	}
	return key[n:], true
}
