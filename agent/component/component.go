// Package component defines the parts that an agent is made of, for the
// built-in ones and a program's own alike.
//
// A component declares its keys, is configured once, and may then be opened
// and closed any number of times: the agent restarts one that fails. Add a new
// type to a [Registry] to make it available to configuration files.
package component

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/url"

	"example.com/millrace/config"
)

// A Component is anything that a configuration file can name.
type Component interface {
	// Keys declares the component's keys, each with the field that receives it.
	// The list drives parsing, checking and the reference page.
	Keys() []config.Key
}

// A Configurer is a component that needs more validation or preparation than its key
// declarations provide.
type Configurer interface {
	// Configure runs once, after the keys are bound. It also runs when a file is
	// only being checked, so it must open no port, write no file and start no
	// goroutine. A [*config.ConfigError] in its error points to that key's line.
	Configure(setup *Setup) error
}

// NoKeys can be embedded in a component that has none.
type NoKeys struct{}

// Keys returns nil.
func (NoKeys) Keys() []config.Key { return nil }

// Setup is what the agent provides to a component.
type Setup struct {
	// Name is the component's name in the configuration.
	Name string
	// Agent is the name of its agent.
	Agent string
	// Log names the component in each line, and limits the rate of each
	// message, so messages must be constants.
	Log *slog.Logger
	// Counters appear in the agent's metrics.
	Counters *Counters
	// Health takes the component's conditions and losses. Interceptors and
	// selectors share their source's, as they do its Counters.
	Health *Health
	// Goroutines starts the component's goroutines and timers.
	Goroutines *Goroutines
	// StateDir is a directory of this component's own, the same at each start of
	// the same agent from the same file. It may not exist yet.
	StateDir string
	// Defines are the agent's -Dkey=value arguments.
	Defines map[string]string
	// ConfDir is the directory given with -c, or empty. Flume has it on its class path,
	// and so finds files such as core-site.xml there.
	ConfDir string
	// Members are the channels of a channel selector's source, or the sinks of a
	// sink processor's group, in their written order.
	Members []string
	// Registry has the types for [Nested] components.
	Registry *Registry
	// OpenURL, if set, reads a file with the connection and credentials of the
	// component that a [Nested] one is in, while that is open. Its error wraps
	// fs.ErrNotExist or fs.ErrPermission if trying again is no use, and
	// errors.ErrUnsupported for a scheme that the component does not read.
	OpenURL func(ctx context.Context, file *url.URL) (io.ReadCloser, error)
	// Claim reserves an absolute path that no other component of the agent may use.
	// If one does, the configuration is refused, with an error about key.
	Claim func(key, path string)
	// ReadsFiles declares which files a source would read, by their absolute paths.
	// WritesFiles declares that a sink writes files such as example, as key directs.
	// The agent warns if a sink's files would bring events back to its channel.
	ReadsFiles  func(matches func(path string) bool)
	WritesFiles func(key, example string)
	// Listens declares a port that the component will open. "millrace check" lists those
	// that other hosts could use without authenticating.
	Listens func(Listener)

	warnings []config.Warning
}

// Warn reports that a key is usable but probably not what its author meant. The
// message must not hold a secret.
func (s *Setup) Warn(key, message string) {
	s.warnings = append(s.warnings, config.Warning{Key: key, Message: message})
}

// Build binds the keys of c to props and configures it. A nil Log, Counters,
// Health, Goroutines, Claim, ReadsFiles, WritesFiles or Listens in setup is filled in.
func Build(c Component, props config.Properties, setup Setup) ([]config.Warning, error) {
	setup.Log = cmp.Or(setup.Log, slog.Default())
	setup.Counters = cmp.Or(setup.Counters, &Counters{})
	setup.Health = cmp.Or(setup.Health, NewHealth(setup.Log))
	setup.Goroutines = cmp.Or(setup.Goroutines, &Goroutines{})
	if setup.Claim == nil {
		setup.Claim = func(string, string) {}
	}
	if setup.ReadsFiles == nil {
		setup.ReadsFiles = func(func(string) bool) {}
	}
	if setup.WritesFiles == nil {
		setup.WritesFiles = func(string, string) {}
	}
	if setup.Listens == nil {
		setup.Listens = func(Listener) {}
	}
	var err error
	setup.warnings, err = config.Bind(props, c.Keys())
	if configurer, ok := c.(Configurer); ok && err == nil {
		err = configurer.Configure(&setup)
	}
	return setup.warnings, err
}

// Nested builds a component inside another, such as a sink's serializer. Its
// type is typeName, the value of the outer component's key, and props are the
// keys under key + ".", without that prefix. Warnings and errors name the keys
// as the outer component has them.
func Nested[T Component](outer *Setup, types Types[T], key, typeName string, props config.Properties) (T, error) {
	t, err := types.Find(key, typeName)
	if err != nil {
		var none T
		return none, err
	}
	inner := t.New()
	warnings, err := Build(inner, props, *outer)
	for _, w := range warnings {
		w.Key = key + "." + w.Key
		if w.Nearest != "" {
			w.Nearest = key + "." + w.Nearest
		}
		outer.warnings = append(outer.warnings, w)
	}
	for _, fault := range Faults(err) {
		if wrong, ok := errors.AsType[*config.ConfigError](fault); ok {
			wrong.Key = key + "." + wrong.Key
		}
	}
	return inner, err
}

// Faults flattens an error made by [errors.Join].
func Faults(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if err == nil {
			return nil
		}
		return []error{err}
	}
	var faults []error
	for _, part := range joined.Unwrap() {
		faults = append(faults, Faults(part)...)
	}
	return faults
}
