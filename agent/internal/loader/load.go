package loader

import (
	"context"
	"errors"
	"iter"

	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/agent/plan"
)

// Load reads the configuration and builds one agent's components. Its only side
// effect is to run the commands of external filters, which ctx cancels.
//
// It returns every warning and error, in the order of their lines. If any is an
// error, the plan is nil and the returned error has one line for each.
func Load(ctx context.Context, opts plan.Options) (*Plan, []Problem, error) {
	var r report
	var p *Plan
	if doc := read(opts, &r); doc != nil {
		p = load(ctx, opts, doc, splitByAgent(doc, &r)[opts.Agent], &r)
	}
	if err := r.finish(opts.Files); err != nil {
		return nil, r.problems, errors.Join(err, ctx.Err())
	}
	return p, r.problems, nil
}

// LoadEach is like [Load] for every agent in turn, whatever opts.Agent is. It
// reads the files once. Problems that belong to no agent come with the first, or
// with a nil plan if there is none.
func LoadEach(ctx context.Context, opts plan.Options) iter.Seq2[*Plan, []Problem] {
	return func(yield func(*Plan, []Problem) bool) {
		r, opts := new(report), opts
		doc := read(opts, r)
		if doc == nil {
			yield(nil, r.problems)
			return
		}
		sections := splitByAgent(doc, r)
		for _, opts.Agent = range doc.agents {
			p := load(ctx, opts, doc, sections[opts.Agent], r)
			if r.finish(opts.Files) != nil {
				p = nil
			}
			if !yield(p, r.problems) {
				return
			}
			r = new(report)
		}
	}
}

// Agents returns the names of the agents that the Files and Properties of opts
// define, in written order. It returns nil if a file cannot be read.
func Agents(opts plan.Options) []string {
	if doc := read(opts, new(report)); doc != nil {
		return doc.agents
	}
	return nil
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
	owners      map[string][]owner // by lower-case key; built at the first unknown key
	probers     []prober
	claims      []claim
	exposures   []Exposure
	harmless    []string // keys with no effect, without their components' prefixes
}

func load(ctx context.Context, opts plan.Options, doc *document, own *section, r *report) *Plan {
	dir, err := storage.StateDir(opts.StateDir, opts.Agent, opts.Files)
	switch whole := wholeFile(opts); {
	case own == nil:
		r.fail(whole, "there is no agent %q; defined: %s", opts.Agent, doc.agentNames())
	case err != nil:
		r.fail(whole, "cannot determine the state directory: %v", err)
	case opts.Registry == nil:
		r.fail(whole, "Options.Registry is nil; use builtin.Registry() for the built-in types")
	case opts.Defines["lookups"] != "":
		r.fail(whole, "-Dlookups is not supported, because it names Java classes")
	default:
		l := &loader{
			report: r, ctx: ctx, opts: opts, stateDir: dir, substituter: newSubstituter(doc, opts.Defines, r),
			values: map[*setting]value{}, filters: map[string]filter{},
		}
		return l.agent(own)
	}
	return nil
}
