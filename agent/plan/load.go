package plan

import (
	"context"
	"errors"
	"iter"
	"log/slog"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/storage"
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
	// ConfDir is the -c folder, where components look for files that Flume would
	// find on its class path. It may be empty.
	ConfDir string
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
	var r report
	var plan *Plan
	if doc := read(opts, &r); doc != nil {
		if own := divide(doc, &r)[opts.Agent]; own != nil {
			plan = load(ctx, opts, doc, own, &r)
		} else {
			r.fail(wholeOf(opts), "there is no agent %q; defined: %s", opts.Agent, doc.agentNames())
		}
	}
	problems, err := r.finish(opts.Files)
	if err != nil {
		return nil, problems, errors.Join(err, ctx.Err())
	}
	return plan, problems, nil
}

// LoadEach is like [Load] for every agent in turn, whatever opts.Agent is. It
// reads the files once. Problems that belong to no agent come with the first, or
// with a nil plan if there is none.
func LoadEach(ctx context.Context, opts Options) iter.Seq2[*Plan, []Problem] {
	return func(yield func(*Plan, []Problem) bool) {
		r, opts := new(report), opts
		doc := read(opts, r)
		if doc == nil {
			problems, _ := r.finish(opts.Files)
			yield(nil, problems)
			return
		}
		sections := divide(doc, r)
		for _, opts.Agent = range doc.agents {
			plan := load(ctx, opts, doc, sections[opts.Agent], r)
			problems, err := r.finish(opts.Files)
			if err != nil {
				plan = nil
			}
			if !yield(plan, problems) {
				return
			}
			r = new(report)
		}
	}
}

// Agents returns the names of the agents that the Files and Properties of opts
// define, in written order. The other results are as for [Load], and defining
// none is an error.
func Agents(opts Options) ([]string, []Problem, error) {
	var r report
	var names []string
	if doc := read(opts, &r); doc != nil {
		names = doc.agents
	}
	problems, err := r.finish(opts.Files)
	return names, problems, err
}

// A loader builds one agent.
type loader struct {
	*report
	ctx         context.Context
	opts        Options
	stateDir    string
	substituter *substituter
	values      map[*setting]value
	filters     map[string]filter
	answers     map[question]answer
	owners      map[string][]owner // built at the first unknown key
	probers     []prober
}

func load(ctx context.Context, opts Options, doc *document, own *section, r *report) *Plan {
	dir, err := storage.StateDir(opts.StateDir, opts.Agent, opts.Files)
	switch whole := wholeOf(opts); {
	case err != nil:
		r.fail(whole, "cannot name the state folder: %v", err)
	case opts.Registry == nil:
		r.fail(whole, "there is no registry of components: builtin.Registry gives one")
	case opts.Defines["lookups"] != "":
		r.fail(whole, "-Dlookups names Java classes, and is not built")
	default:
		l := &loader{
			report: r, ctx: ctx, opts: opts, stateDir: dir, substituter: newSubstituter(doc, opts.Defines, r),
			values: map[*setting]value{}, filters: map[string]filter{}, answers: map[question]answer{},
		}
		return l.agent(own)
	}
	return nil
}
