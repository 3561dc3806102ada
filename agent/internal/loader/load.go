package loader

import (
	"context"
	"errors"
	"iter"

	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/agent/plan"
)

// Load reads the configuration and builds one agent's components. Its only
// effect is to run the commands of external filters, until ctx ends.
//
// It returns every warning and error, in the order of their lines. If any is an
// error, the plan is nil and the error lists each such one on a line.
func Load(ctx context.Context, opts plan.Options) (*Plan, []Problem, error) {
	var r report
	var p *Plan
	if doc := read(opts, &r); doc != nil {
		if own := divide(doc, &r)[opts.Agent]; own != nil {
			p = load(ctx, opts, doc, own, &r)
		} else {
			r.fail(wholeOf(opts), "there is no agent %q; defined: %s", opts.Agent, doc.agentNames())
		}
	}
	problems, err := r.finish(opts.Files)
	if err != nil {
		return nil, problems, errors.Join(err, ctx.Err())
	}
	return p, problems, nil
}

// LoadEach is like [Load] for every agent in turn, whatever opts.Agent is. It
// reads the files once. Problems that belong to no agent come with the first, or
// with a nil plan if there is none.
func LoadEach(ctx context.Context, opts plan.Options) iter.Seq2[*Plan, []Problem] {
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
			p := load(ctx, opts, doc, sections[opts.Agent], r)
			problems, err := r.finish(opts.Files)
			if err != nil {
				p = nil
			}
			if !yield(p, problems) {
				return
			}
			r = new(report)
		}
	}
}

// Agents returns the names of the agents that the Files and Properties of opts
// define, in written order. The other results are as for [Load], and defining
// none is an error.
func Agents(opts plan.Options) ([]string, []Problem, error) {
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
	opts        plan.Options
	stateDir    string
	substituter *substituter
	values      map[*setting]value
	filters     map[string]filter
	answers     map[question]answer
	owners      map[string][]owner // built at the first unknown key
	probers     []prober
	claims      []claim
	harmless    []string // keys, without their components' prefixes
}

func load(ctx context.Context, opts plan.Options, doc *document, own *section, r *report) *Plan {
	dir, err := storage.StateDir(opts.StateDir, opts.Agent, opts.Files)
	switch whole := wholeOf(opts); {
	case err != nil:
		r.fail(whole, "cannot name the state directory: %v", err)
	case opts.Registry == nil:
		r.fail(whole, "there is no registry of components: builtin.Registry gives one")
	case opts.Defines["lookups"] != "":
		r.fail(whole, "-Dlookups names Java classes, and is not supported")
	default:
		l := &loader{
			report: r, ctx: ctx, opts: opts, stateDir: dir, substituter: newSubstituter(doc, opts.Defines, r),
			values: map[*setting]value{}, filters: map[string]filter{}, answers: map[question]answer{},
		}
		return l.agent(own)
	}
	return nil
}
