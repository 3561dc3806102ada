package config

import (
	"slices"
	"strings"
	"unicode"
)

// String declares free text. A " #" stays in the value, with a warning, unless
// the key is marked with [Setting.Word].
func String(dst *string, name, help string) *Setting[string] {
	spec := Spec{Name: name, Help: help, Type: "string", Valid: "text"}
	return newSetting(dst, spec, func(text string) (string, error) { return text, nil })
}

// Secret declares text, such as a password, that no message may show.
func Secret(dst *string, name, help string) *Setting[string] {
	s := String(dst, name, help)
	s.spec.Type, s.secret = "secret", true
	return s
}

// Bool declares true or false, in any letter case.
func Bool(dst *bool, name, help string) *Setting[bool] {
	spec := Spec{Name: name, Help: help, Type: "boolean", Valid: "true or false"}
	return newSetting(dst, spec, func(text string) (bool, error) {
		// Java reads yes, on and 1 as false, so they have no safe meaning.
		switch strings.ToLower(text) {
		case "true":
			return true, nil
		case "false":
			return false, nil
		}
		return false, errInvalid
	}).Word()
}

// List declares items separated by white space or commas.
func List(dst *[]string, name, help string) *Setting[[]string] {
	spec := Spec{Name: name, Help: help, Type: "list", Valid: "items separated by spaces or commas"}
	s := newSetting(dst, spec, func(text string) ([]string, error) {
		items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(items) == 0 {
			return nil, errInvalid
		}
		return items, nil
	})
	s.format = func(items []string) string { return strings.Join(items, " ") }
	return s.Word()
}

// An Option is one of the values of an [Enum]. [Choice] makes one.
type Option[T ~string] struct {
	value     T
	spellings []string
}

// Choice returns the option that value, or any of its synonyms, selects.
func Choice[T ~string](value T, synonyms ...string) Option[T] {
	return Option[T]{value: value, spellings: append([]string{string(value)}, synonyms...)}
}

// Enum declares one of a fixed set of names, in any letter case.
func Enum[T ~string](dst *T, name, help string, choices ...Option[T]) *Setting[T] {
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c.value)
	}
	spec := Spec{Name: name, Help: help, Type: "enum", Valid: oneOf(names)}
	return newSetting(dst, spec, func(text string) (T, error) {
		for _, c := range choices {
			if slices.ContainsFunc(c.spellings, func(s string) bool { return strings.EqualFold(s, text) }) {
				return c.value, nil
			}
		}
		return "", errInvalid
	}).Word()
}

func oneOf(names []string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// Func declares a value that parse reads from free text. valid completes the
// phrase "want ..." in an error, as "a regular expression" would.
func Func[T any](dst *T, name, help, valid string, parse func(string) (T, error)) *Setting[T] {
	return newSetting(dst, Spec{Name: name, Help: help, Type: "string", Valid: valid}, parse)
}
