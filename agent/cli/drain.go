package cli

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/plural"
)

const (
	drainLineInterval = 5 * time.Second
	// drainHideTimeout keeps a blocked standard error from holding up the exit.
	drainHideTimeout = time.Second
)

// drain drains a, with a bar on a terminal and a line now and then elsewhere.
func drain(ctx context.Context, e *env, a *agent.Agent) error {
	showing := lifecycle.Spawn(ctx, func(ctx context.Context) { showDrain(ctx, e.stderr, e.log, a.Status) })
	err := a.Drain(ctx)
	hiddenBy := time.Now().Add(drainHideTimeout)
	showing.Stop(hiddenBy)
	showing.Wait(context.WithoutCancel(ctx), hiddenBy)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(e.stdout, "drained: %s delivered, and every channel is empty\n", plural.Count(progressOf(a.Status()).delivered, "event"))
	return err
}

// showDrain shows progress until ctx ends.
func showDrain(ctx context.Context, out *console.Console, log *slog.Logger, status func() agent.Status) {
	var total int64 // known once the channels are open
	hide := out.ShowEvents("draining", func() (int64, int64) {
		now := status()
		p := progressOf(now)
		if total == 0 && now.State == component.StateStart {
			total = p.delivered + p.left
		}
		return max(0, total-p.left), total
	})
	defer hide()
	for pace.Sleep(ctx, drainLineInterval) {
		if p := progressOf(status()); !out.IsTerminal() || len(p.problems) > 0 {
			log.Info(p.String())
		}
	}
}

type drainProgress struct {
	delivered, left int64
	problems        []string
}

func progressOf(status agent.Status) (p drainProgress) {
	for _, c := range status.Channels {
		p.left += c.Fill.Events
		if c.State == component.StateIdle {
			p.problems = append(p.problems, "channel "+c.Name+" is not open yet")
		}
	}
	for _, s := range status.Sinks {
		p.delivered += s.Counts["EventDrainSuccessCount"]
		if s.Err != nil {
			p.problems = append(p.problems, fmt.Sprintf("sink %s is failing: %v", s.Name, s.Err))
		}
	}
	return p
}

func (p drainProgress) String() string {
	figures := fmt.Sprintf("draining: %s delivered, %d left", plural.Count(p.delivered, "event"), p.left)
	return strings.Join(append([]string{figures}, p.problems...), "; ")
}
