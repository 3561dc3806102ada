package component

import (
	"errors"
	"slices"
	"strings"

	"example.com/millrace/config"
)

// A Registry lists the types that a configuration may name. Package builtin
// returns a registry of Millrace's own types, to which a program can add.
type Registry struct {
	Sources          Types[Source]
	Interceptors     Types[Interceptor]
	ChannelSelectors Types[ChannelSelector]
	Channels         Types[Channel]
	Sinks            Types[Sink]
	SinkProcessors   Types[SinkProcessor]
	SinkSelectors    Types[SinkSelector]
	Serializers      Types[Serializer]
}

// A Type is one kind of component.
type Type[T Component] struct {
	// Name is the usual value of the type key. It matches in any letter case.
	Name string
	// Aliases are other values, such as Java class names.
	Aliases []string
	// Help describes the type in Markdown, for the reference page.
	Help string
	// InFlume is how Flume reads the keys of its own type of this name, if it has one.
	InFlume InFlume
	// Recipes are jobs of users' own Java classes that the type can do instead.
	Recipes []Recipe
	// Cookbook is the page that shows how to use the type in place of users' own Java
	// classes, if it is that general. millrace check points to it for any such class.
	Cookbook string
	// Default marks the type of a component that names none. Only channel selectors
	// and sink processors may leave out their type.
	Default bool
	// New returns a component whose keys are not yet bound.
	New func() T
}

// Types are the types of one role. Of two with the same name, the later one wins.
type Types[T Component] []Type[T]

// Add makes a type available under name, which may be the name of a Java class.
func (ts *Types[T]) Add(name string, newComponent func() T) {
	*ts = append(*ts, Type[T]{Name: name, New: newComponent})
}

// DefaultName returns the name of the last type that is marked as the default, or "".
func (ts Types[T]) DefaultName() string {
	for _, t := range slices.Backward(ts) {
		if t.Default {
			return t.Name
		}
	}
	return ""
}

// Find returns the type called name. The error is a [*config.ConfigError] about
// key, the key whose value is name.
func (ts Types[T]) Find(key, name string) (Type[T], error) {
	matches := func(candidate string) bool { return strings.EqualFold(candidate, name) }
	var names []string
	for _, t := range slices.Backward(ts) {
		if matches(t.Name) || slices.ContainsFunc(t.Aliases, matches) {
			return t, nil
		}
		names = append(names, t.Name)
	}
	slices.Sort(names)
	return Type[T]{}, &config.ConfigError{
		Key: key, Value: name, Err: errors.New("no such type"), Want: "one of " + strings.Join(slices.Compact(names), ", "),
	}
}
