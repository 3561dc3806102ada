package config

import (
	"errors"
	"fmt"
	"slices"
)

// A Key declares one setting, or a family of them, and where its value goes.
// The functions of this package make them; [Func] covers any other type.
type Key interface {
	// Spec describes the key, for a reference page.
	Spec() Spec

	bind(b *binder)
}

// A Spec is the description of a [Key].
type Spec struct {
	Name     string
	Aliases  []string // old spellings
	Type     string   // such as "integer" or "duration"
	Valid    string   // what a value must be, such as "a whole number from 0 to 9"
	Default  string   // as a user would write it; empty if there is none, or it is a secret
	Help     string
	Required bool
	Unused   bool // accepted, with no effect
	// Security is set by [Setting.Security], and Synonyms are its arguments.
	Security bool
	Synonyms []string
}

// errInvalid is what a parser returns when Spec.Valid is explanation enough.
var errInvalid = errors.New("invalid")

// A Setting is a [Key] with one value of type T. Its methods refine the
// declaration and return it, for chaining.
type Setting[T any] struct {
	spec     Spec
	dst      *T
	fallback *T
	parse    func(string) (T, error)
	format   func(T) string
	word     bool
	verbatim bool
	secret   bool
	notEmpty bool
}

func newSetting[T any](dst *T, spec Spec, parse func(string) (T, error)) *Setting[T] {
	return &Setting[T]{spec: spec, dst: dst, parse: parse, format: func(v T) string { return fmt.Sprint(v) }}
}

// Default gives the value of an unset key. Without one, [Bind] leaves the
// variable as it is.
func (s *Setting[T]) Default(value T) *Setting[T] {
	s.fallback = &value
	return s
}

// Required makes it an error to leave the key unset.
func (s *Setting[T]) Required() *Setting[T] {
	s.spec.Required = true
	return s
}

// NotEmpty makes an empty value an error, where it would count as unset. It is for a key
// that turns a protection on, which an empty variable must not turn off.
func (s *Setting[T]) NotEmpty() *Setting[T] {
	s.notEmpty = true
	return s
}

// Alias accepts old spellings of the key, with a warning. The key's own name
// wins over them, and an earlier alias over a later one.
func (s *Setting[T]) Alias(oldSpellings ...string) *Setting[T] {
	s.spec.Aliases = append(s.spec.Aliases, oldSpellings...)
	return s
}

// Security marks a key that protects its user only if it takes effect, such as an
// address to listen on. An unknown key that looks like a misspelling of it is then
// an error. Synonyms are names that other programs have for it. They are accepted,
// with a warning.
func (s *Setting[T]) Security(synonyms ...string) *Setting[T] {
	s.spec.Security, s.spec.Synonyms = true, append(s.spec.Synonyms, synonyms...)
	return s
}

// Word marks a [String] or [Func] whose value cannot hold " #", such as a host
// name, so that a trailing comment is ignored.
func (s *Setting[T]) Word() *Setting[T] {
	s.word = true
	return s
}

// Verbatim marks a [String] or [Func] in a language of its own, in which " #" and
// enclosing quotes are no sign of a mistake, so that they give no warning. A value that
// is only white space, such as \t, is kept, where for any other key it means unset.
func (s *Setting[T]) Verbatim() *Setting[T] {
	s.verbatim = true
	return s
}

// Spec implements [Key].
func (s *Setting[T]) Spec() Spec {
	spec := s.spec
	spec.Aliases, spec.Synonyms = slices.Clone(spec.Aliases), slices.Clone(spec.Synonyms)
	if s.fallback != nil && !s.secret {
		spec.Default = s.format(*s.fallback)
	}
	return spec
}

func (s *Setting[T]) bind(b *binder) {
	if s.fallback != nil {
		*s.dst = *s.fallback
	}
	prop, ok := b.find(s.spec, s.word)
	if blank := b.given[s.spec.Name]; !ok && s.verbatim && blank != "" {
		prop, ok = property{key: s.spec.Name, value: blank}, true
	}
	if !ok {
		switch written := b.spellings[fold(s.spec.Name)]; {
		case s.spec.Required:
			b.fail(&ConfigError{Key: s.spec.Name, Want: s.spec.Valid, Err: ErrNotSet})
		case s.notEmpty && len(written) > 0:
			b.fail(&ConfigError{Key: written[0].key, Want: "a value; to leave it unset, remove the key", Err: errors.New("is empty")})
		}
		return
	}
	if !s.verbatim {
		b.warnOfPunctuation(prop)
	}
	value, err := s.parse(prop.value)
	if err == nil {
		*s.dst = value
		return
	}
	invalid := &ConfigError{Key: prop.key, Want: s.spec.Valid}
	if !s.secret {
		invalid.Value = prop.value
	}
	if !errors.Is(err, errInvalid) {
		invalid.Err = err
	}
	b.fail(invalid)
}
