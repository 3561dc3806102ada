package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/access"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/config"
	"example.com/millrace/internal/filesys"
)

// A Finding is the result of trying one destination or path. Like a [Problem], it
// holds no value that came from the environment, a -D argument or a filter.
type Finding struct {
	// Key is the component's prefix, such as a1.sinks.k1.
	Key    string
	Target string
	Failed bool
	// Detail is the cause of a failure, or else a note, or empty.
	Detail string
}

// String returns the finding as one line that is safe for a terminal:
//
//	FAILED  a1.sinks.k1: directory /srv/out: cannot write to /srv: permission denied
func (f Finding) String() string {
	status, text := "ok", shorten(f.Key)+": "+f.Target
	if f.Detail != "" {
		status, text = "note", text+": "+f.Detail
	}
	if f.Failed {
		status = "FAILED"
	}
	return console.Escape(fmt.Sprintf("%-6s  %s", status, text))
}

// A prober is a component that can be probed, and the secrets in its keys.
type prober struct {
	component.Prober
	key     string
	secrets secrets
}

// proberMaker returns a [Node.NewProber]. The copy shares neither the log, the counters
// nor the health of the original, and makes no claims.
func proberMaker[T component.Component](t component.Type[T], props config.Properties, original component.Setup) func() (component.Prober, error) {
	setup := component.Setup{
		Name: original.Name, Agent: original.Agent, Log: slog.New(slog.DiscardHandler), Goroutines: original.Goroutines, StateDir: original.StateDir,
		Defines: original.Defines, ConfDir: original.ConfDir, Registry: original.Registry,
	}
	return func() (component.Prober, error) {
		c := t.New()
		if _, err := component.Build(c, props, setup); err != nil {
			return nil, err
		}
		return any(c).(component.Prober), nil
	}
}

// probeGrace is how long a probe may take to return after its context ends. A probe
// that is blocked for longer, as on a dead mount, is abandoned.
const probeGrace = 2 * time.Second

// Probe tries the state directory, and the destinations and paths of every
// [component.Prober], concurrently and until ctx ends. It writes nothing. The plan
// must not be run afterwards.
func (p *Plan) Probe(ctx context.Context) []Finding {
	probers := append([]prober{{Prober: stateDirectory(p.StateDir), key: p.Agent}}, p.probers...)
	return background.Gather(new(component.Goroutines), probers, func(each prober) (findings []Finding) {
		mask := each.secrets.masker()
		for _, f := range each.probe(ctx) {
			detail := f.Note
			if f.Err != nil {
				detail = describeFailure(ctx, f.Err)
			}
			findings = append(findings, Finding{Key: each.key, Target: mask(f.Target), Failed: f.Err != nil, Detail: mask(detail)})
		}
		return findings
	})
}

func (p prober) probe(ctx context.Context) []component.Finding {
	const target = "its destinations and paths"
	result := make(chan []component.Finding, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				result <- []component.Finding{{Target: target, Err: fmt.Errorf("the probe panicked: %v", cause)}}
			}
		}()
		result <- p.Probe(ctx)
	}()
	select {
	case findings := <-result:
		return findings
	case <-ctx.Done():
	}
	select {
	case findings := <-result:
		return findings
	case <-time.After(probeGrace):
		return []component.Finding{{Target: target, Err: ctx.Err()}}
	}
}

// describeFailure replaces "context deadline exceeded" and the like with the cause of ctx.
func describeFailure(ctx context.Context, err error) string {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return strings.Replace(err.Error(), ctx.Err().Error(), context.Cause(ctx).Error(), 1)
	}
	return err.Error()
}

type stateDirectory string

func (path stateDirectory) Probe(context.Context) []component.Finding {
	dir := string(path)
	return []component.Finding{{Target: "state directory " + dir, Err: cmp.Or(filesys.CheckOwnerIfRoot(dir), access.MakeDir(dir))}}
}
