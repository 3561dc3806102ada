package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Bind stores each key's value, or its default, in the key's variable.
//
// Keys and values are trimmed, and an empty value counts as unset. Keys match
// in any letter case. The exact spelling wins, and without it other spellings
// must agree. A trailing comment is ignored, except in free text.
//
// The error joins a [*ConfigError] for every problem, in the order of keys. A
// property that matches no key is a warning, which names the nearest key. It is
// an error if it looks like a security setting (see [Properties.CheckIgnored]), or
// like a misspelling of one that is unset or off.
func Bind(props Properties, keys []Key) (warnings []Warning, err error) {
	b := newBinder(props, keys)
	for _, key := range keys {
		if unparsed, ok := key.(unparsedKey); ok {
			b.bindUnparsed(unparsed)
		} else {
			key.bind(b)
		}
	}
	for _, prop := range b.props {
		if !b.declared[prop.name] && !b.collected[prop.key] {
			b.reportUnknown(prop, keys)
		}
	}
	return b.warnings, errors.Join(b.errs...)
}

func (b *binder) reportUnknown(prop property, keys []Key) {
	meant := nearest(prop.name, keys)
	if i := slices.IndexFunc(keys, isOpenListenAddress); i >= 0 && listenAddress.MatchString(words(prop.key)) {
		meant = keys[i].Spec()
	}
	if b.given.reliesOn(prop.key, prop.key) || b.misspellsSecurity(prop, meant) {
		b.fail(ignoredSecurity(prop.key, meant.Name))
		return
	}
	message := "unknown key, ignored"
	if meant.Name != "" {
		message += "; did you mean " + meant.Name + "?"
	}
	b.warnings = append(b.warnings, Warning{Key: prop.key, Message: message, Kind: UnknownKey, Nearest: meant.Name})
}

// isOpenListenAddress reports whether key is a listen address that defaults to all interfaces.
func isOpenListenAddress(key Key) bool {
	spec := key.Spec()
	return spec.Security && slices.ContainsFunc(spec.names(), func(name string) bool { return listenAddress.MatchString(words(name)) })
}

// misspellsSecurity reports whether prop was probably meant to set a security
// setting, which is unset or off as a result.
func (b *binder) misspellsSecurity(prop property, meant Spec) bool {
	isOn := func(name string) bool {
		return slices.ContainsFunc(b.spellings[fold(name)], func(p property) bool { return !isOff(p.value) })
	}
	if meant.Unused || userChosen.MatchString(prop.key) || slices.ContainsFunc(meant.names(), isOn) {
		return false
	}
	return meant.Security && !isOff(prop.value) || b.given.reliesOn(prop.key, meant.Name)
}

// A binder is the state of one call of Bind.
type binder struct {
	given     Properties
	props     []property
	spellings map[string][]property // by folded name
	declared  map[string]bool       // folded names and aliases of the keys
	collected map[string]bool       // keys, as written, that a family took
	warnings  []Warning
	errs      []error
}

func newBinder(props Properties, keys []Key) *binder {
	b := &binder{
		given:     props,
		props:     props.sorted(),
		spellings: make(map[string][]property),
		declared:  make(map[string]bool),
		collected: make(map[string]bool),
	}
	for _, prop := range b.props {
		b.spellings[prop.name] = append(b.spellings[prop.name], prop)
	}
	for _, key := range keys {
		for _, name := range key.Spec().names() {
			b.declared[fold(name)] = true
		}
	}
	return b
}

func (s Spec) names() []string { return slices.Concat([]string{s.Name}, s.Aliases, s.Synonyms) }

func (b *binder) warn(prop property, message string) {
	b.warnings = append(b.warnings, Warning{Key: prop.key, Message: message})
}

func (b *binder) fail(err *ConfigError) { b.errs = append(b.errs, err) }

// find returns the property that sets a key, under its name or an alias.
func (b *binder) find(spec Spec, word bool) (found property, ok bool) {
	for i, name := range spec.names() {
		prop, set := b.choose(spec, name, b.spellings[fold(name)], word)
		if !set {
			continue
		}
		switch {
		case ok:
			b.reportOverride(spec, prop, found)
			continue
		case i > len(spec.Aliases):
			b.warn(prop, "taken as "+spec.Name)
		case i > 0:
			b.warn(prop, "old spelling of "+spec.Name)
		}
		found, ok = prop, true
	}
	return found, ok
}

// choose picks among the spellings of name. If word is set, it drops their
// comments first.
func (b *binder) choose(spec Spec, name string, spellings []property, word bool) (property, bool) {
	var set []property
	for _, prop := range spellings {
		if word {
			prop.value = TrimComment(prop.value)
		}
		if prop.value != "" {
			set = append(set, prop)
		}
	}
	if len(set) == 0 {
		return property{}, false
	}
	exact := slices.IndexFunc(set, func(p property) bool { return p.key == name })
	chosen := set[max(exact, 0)]
	for _, other := range set {
		switch {
		case other.value == chosen.value:
		case exact >= 0:
			b.reportOverride(spec, other, chosen)
		default:
			b.fail(&ConfigError{
				Key:  name,
				Want: "one spelling",
				Err:  fmt.Errorf("%s and %s give different values", quote(chosen.key), quote(other.key)),
			})
		}
	}
	return chosen, true
}

// reportOverride refuses a spelling that asks for a protection which the winning
// one turns off.
func (b *binder) reportOverride(spec Spec, loser, winner property) {
	protects := spec.Security || len(protectionsOf(spec.Name)) > 0
	if protects && isOff(winner.value) && !isOff(loser.value) {
		b.fail(&ConfigError{Key: loser.key, Err: ErrIgnoredSecurity, Want: "either it or " + quoteIfOdd(winner.key) + ", not both"})
		return
	}
	b.warn(loser, "ignored, because "+quoteIfOdd(winner.key)+" is also set")
}

// looksLikeComment leaves out a # that is joined to the start of a value, as it
// may be in a password or a pattern.
var looksLikeComment = regexp.MustCompile(`\s#|^#\s`)

// warnOfPunctuation points out what is syntax in other formats and only text
// in this one.
func (b *binder) warnOfPunctuation(prop property) {
	value := prop.value
	if looksLikeComment.MatchString(value) {
		b.warn(prop, "the # and what follows it are part of the value; put a comment on a line of its own")
	}
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		b.warn(prop, "the quotes are part of the value")
	}
}
