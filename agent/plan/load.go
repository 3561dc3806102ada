package plan

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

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
	// Registry has the types that the configuration may name.
	Registry *component.Registry
	// StateDir is the folder below which agents keep their state.
	StateDir string
	// Logger receives the components' logs. Nil means [slog.Default].
	Logger *slog.Logger
}

// Load reads the configuration and builds one agent's components. Its only
// effect is to run the commands of external filters, until ctx ends.
//
// It returns every warning and error, in the order of their lines. If any is an
// error, the plan is nil and the error lists each such one on a line.
func Load(ctx context.Context, opts Options) (*Plan, []Problem, error) {
	l := &loader{
		ctx: ctx, opts: opts,
		values: map[*setting]value{}, filters: map[string]filter{}, answers: map[question]answer{},
	}
	plan := l.load()
	problems, err := l.finish(opts.Files)
	if err != nil {
		return nil, problems, errors.Join(err, ctx.Err())
	}
	return plan, problems, nil
}

// Agents returns the names of the agents that the Files and Properties of opts
// define, in written order. The other results are as for [Load], and defining
// none is an error.
func Agents(opts Options) ([]string, []Problem, error) {
	var r report
	var names []string
	if doc := read(opts, &r); doc != nil {
		if names = doc.agents(); names == nil {
			r.fail(wholeOf(opts), noAgents)
		}
	}
	problems, err := r.finish(opts.Files)
	return names, problems, err
}

const noAgents = "no agent is defined: want keys such as a1.sources, a1.channels and a1.sinks"

// wholeOf is where to report a problem that has no line.
func wholeOf(opts Options) *setting {
	if len(opts.Files) == 0 {
		return &setting{}
	}
	return &setting{file: opts.Files[0]}
}

// A loader is the state of one call of Load.
type loader struct {
	report
	ctx         context.Context
	opts        Options
	stateDir    string
	substituter *substituter
	values      map[*setting]value
	filters     map[string]filter
	answers     map[question]answer
	owners      map[string][]owner // built at the first unknown key
}

func (l *loader) load() *Plan {
	whole := wholeOf(l.opts)
	doc := read(l.opts, &l.report)
	if doc == nil {
		return nil
	}
	agents := doc.agents()
	var err error
	l.stateDir, err = stateDir(l.opts)
	switch {
	case err != nil:
		l.fail(whole, "cannot name the state folder: %v", err)
	case l.opts.Registry == nil:
		l.fail(whole, "there is no registry of components: builtin.Registry gives one")
	case l.opts.Defines["lookups"] != "":
		l.fail(whole, "-Dlookups names Java classes, and is not built")
	case agents == nil:
		l.fail(whole, noAgents)
	case !slices.Contains(agents, l.opts.Agent):
		l.fail(whole, "there is no agent %q; defined: %s", l.opts.Agent, clip(strings.Join(agents, ", ")))
	default:
		l.substituter = newSubstituter(doc, l.opts.Defines, &l.report)
		return l.agent(l.ownSection(doc, agents))
	}
	return nil
}
