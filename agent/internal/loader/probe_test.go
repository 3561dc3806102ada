package loader_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/config"
)

// A scripted source is polled, and probes as it is told.
type scripted struct {
	component.PollableSource
	probe func(context.Context) []component.Finding
}

func (scripted) Keys() []config.Key { return nil }

func (s scripted) Probe(ctx context.Context) []component.Finding { return s.probe(ctx) }

func TestAProbeThatHangsOrPanicsHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		opts := options()
		opts.StateDir = t.TempDir()
		opts.Properties = config.Properties{"a.sources": "stuck slow broken odd", "a.channels": "c", "a.channels.c.type": "memory"}
		for name, probe := range map[string]func(context.Context) []component.Finding{
			"stuck": func(context.Context) []component.Finding {
				<-release
				return nil
			},
			"slow": func(ctx context.Context) []component.Finding {
				<-ctx.Done()
				return []component.Finding{{Target: "peer", Err: ctx.Err()}}
			},
			"broken": func(context.Context) []component.Finding { panic("boom") },
			"odd": func(ctx context.Context) []component.Finding {
				return []component.Finding{{Target: "a\x1b[2J", Err: ctx.Err()}, {Target: "b", Note: "two\nlines"}}
			},
		} {
			opts.Registry.Sources.Add(name, func() component.Source { return component.Polled(scripted{probe: probe}) })
			opts.Properties["a.sources."+name+".type"], opts.Properties["a.sources."+name+".channels"] = name, "c"
		}
		p, _, err := loader.Load(t.Context(), opts)
		require.NoError(t, err)

		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errors.New("time is up"))
		defer cancel()
		var lines []string
		for _, finding := range p.Probe(ctx) {
			lines = append(lines, finding.String())
		}
		require.Equal(t, []string{
			"ok      a: state directory " + p.StateDir,
			"FAILED  a.sources.stuck: its destinations and paths: time is up",
			"FAILED  a.sources.slow: peer: time is up",
			"FAILED  a.sources.broken: its destinations and paths: the probe panicked: boom",
			`ok      a.sources.odd: a\x1b[2J`,
			`note    a.sources.odd: b: two\nlines`,
		}, lines)
	})
}
