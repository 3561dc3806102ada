package config

import (
	"maps"
	"slices"
	"strings"
)

// Unused declares a key that is accepted and does nothing. Any value gets a
// warning of the kind [HarmlessKey], with the reason. A name that ends with a dot
// stands for a family, as with [Prefix].
func Unused(name, reason string, oldSpellings ...string) Key {
	return &unused{name: name, reason: reason, aliases: oldSpellings}
}

type unused struct {
	name, reason string
	aliases      []string
}

func (u *unused) isFamily() bool { return strings.HasSuffix(u.name, ".") }

func (u *unused) Spec() Spec {
	spec := Spec{
		Name: u.name, Aliases: slices.Clone(u.aliases), Type: "string", Valid: "text",
		Help: "Has no effect: " + u.reason + ".", Unused: true,
	}
	if u.isFamily() {
		spec.Name, spec.Type = u.name+placeholder, "family"
	}
	return spec
}

func (u *unused) bind(b *binder) {
	warn := func(key string) {
		b.warnings = append(b.warnings, Warning{Key: key, Message: "has no effect: " + u.reason, Kind: HarmlessKey})
	}
	if u.isFamily() {
		var members Properties
		Prefix(&members, u.name, "").bind(b)
		for _, rest := range slices.Sorted(maps.Keys(members)) {
			warn(u.name + rest)
		}
		return
	}
	for _, name := range u.Spec().names() {
		for _, prop := range b.spellings[fold(name)] {
			if TrimComment(prop.value) != "" {
				warn(prop.key)
			}
		}
	}
}
