//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
)

// A fault is injected into a node, and ends after the duration d.
type fault struct {
	name        string
	endsProcess bool // which hides any leak in it
	inject      func(n *node, ctx context.Context, d time.Duration) error
}

var faults = []fault{
	{"reloads", false, (*node).reload},
	{"full disks", false, (*node).fillDisk},
	{"kills", true, (*node).kill},
	{"restarts", true, (*node).restart},
}

// injectFaults injects every fault into one tier, over and over in a shuffled order, until
// ctx ends. It always finishes the first round, so that a short run leaves no fault out.
func injectFaults(ctx context.Context, t *testing.T, tier uint64, killable, longLived *node) error {
	t.Helper()
	random := rand.New(rand.NewPCG(*seed, tier))
	randomPause := func() time.Duration { return time.Second + time.Duration(random.Int64N(int64(3*time.Second))) }
	done := map[string]int{}
	defer func() { t.Logf("%s and %s: %v", killable.name, longLived.name, done) }()
	for round := 0; ; round++ {
		for _, i := range random.Perm(len(faults)) {
			if round > 0 && ctx.Err() != nil {
				return nil
			}
			time.Sleep(randomPause())
			f, n := faults[i], killable
			if round%2 == 0 && !f.endsProcess {
				n = longLived
			}
			if err := f.inject(n, t.Context(), randomPause()); err != nil {
				return fmt.Errorf("%s of %s: %w", f.name, n.name, err)
			}
			done[f.name]++
		}
	}
}

func (n *node) kill(ctx context.Context, d time.Duration) error {
	if err := n.agent.Kill(); err != nil {
		return err
	}
	time.Sleep(d)
	return n.start(ctx)
}

func (n *node) restart(ctx context.Context, d time.Duration) error {
	if err := n.agent.Stop(ctx); err != nil {
		return err
	}
	time.Sleep(d)
	return n.start(ctx)
}

func (n *node) reload(ctx context.Context, _ time.Duration) error {
	const done = "configuration reloaded"
	before := strings.Count(n.agent.Log(), done)
	n.reloads++
	if err := errors.Join(n.configure(), syscall.Kill(n.agent.PID(), syscall.SIGHUP)); err != nil {
		return err
	}
	return agentproc.Poll(ctx, func() (bool, error) { return strings.Count(n.agent.Log(), done) > before, nil })
}

// fillDisk keeps taking whatever space the agent frees.
func (n *node) fillDisk(_ context.Context, d time.Duration) error {
	filler, err := os.Create(filepath.Join(n.disk(), "filler"))
	if err != nil {
		return err
	}
	block := make([]byte, 64<<10)
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(tick) {
		var err error
		for err == nil {
			_, err = filler.Write(block)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			return errors.Join(err, filler.Close())
		}
	}
	return errors.Join(filler.Close(), os.Remove(filler.Name()))
}
