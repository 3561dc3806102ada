// Package plan says where an agent's configuration comes from.
package plan

import (
	"log/slog"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// Options say which agent to load, and from where.
type Options struct {
	// Agent is the name that starts its keys.
	Agent string
	// Files are the paths of .properties files. A later one wins.
	Files []string
	// Properties are for an embedded agent. They win over Files, or stand in for
	// them. Their keys start with the agent's name too.
	Properties config.Properties
	// Defines are the -Dkey=value arguments.
	Defines map[string]string
	// ConfDir is the -c directory, where components look for files that Flume would
	// find on its class path. It may be empty.
	ConfDir string
	// Registry has the types that the configuration may name.
	Registry *component.Registry
	// StateDir is the directory below which agents keep their state.
	StateDir string
	// Logger receives the components' logs. Nil means [slog.Default]. If it blocks, a
	// running agent drops lines rather than wait.
	Logger *slog.Logger
}
