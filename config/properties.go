package config

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Properties are settings as text, by key.
type Properties map[string]string

// Load reads the .properties file at path. Use [ParseFile] to get its line
// numbers and warnings too.
func Load(path string) (Properties, error) {
	file, err := ParseFile(path)
	if err != nil {
		return nil, err
	}
	return file.Properties(), nil
}

// Lookup returns the trimmed value of key, matched as [Bind] matches it: in any
// letter case, the exact spelling first. An empty value counts as unset.
func (p Properties) Lookup(key string) (value string, ok bool) {
	if value := strings.TrimSpace(p[key]); value != "" {
		return value, true
	}
	for _, prop := range p.sorted() {
		if prop.value != "" && prop.name == fold(key) {
			return prop.value, true
		}
	}
	return "", false
}

// A property is one element of Properties, ready for matching.
type property struct {
	key   string // as written
	name  string // folded
	value string // trimmed
}

func (p Properties) sorted() []property {
	props := make([]property, 0, len(p))
	for _, key := range slices.Sorted(maps.Keys(p)) {
		props = append(props, property{key: key, name: fold(key), value: strings.TrimSpace(p[key])})
	}
	return props
}

// fold returns what all spellings of a key have in common.
func fold(key string) string { return strings.ToLower(strings.TrimSpace(key)) }

// TrimComment returns value without its trailing comment and surrounding white
// space. A comment starts at a # that begins the value or follows white space.
func TrimComment(value string) string {
	afterSpace := true
	for i, r := range value {
		if r == '#' && afterSpace {
			return strings.TrimSpace(value[:i])
		}
		afterSpace = unicode.IsSpace(r)
	}
	return strings.TrimSpace(value)
}
