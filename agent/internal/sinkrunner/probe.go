package sinkrunner

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/internal/pace"
)

const (
	probeInterval = 3 * time.Second
	probeTimeout  = 10 * time.Second
)

// A lastFailure is a sink's failure that no success has followed. Its group may never try
// the sink again, as when it is a standby, so a goroutine probes the destination.
type lastFailure struct {
	mu    sync.Mutex // held while the sink is marked as failing, or as recovered by a probe
	err   error
	at    time.Time
	taken int64 // events taken from the sink's channel by that time
}

// NoteSkip tells a sink, whose runner is stopped, that the events on which it may have failed
// are gone. If no others follow, only a probe can say more.
func (s *Sink) NoteSkip() {
	s.failure.mu.Lock()
	defer s.failure.mu.Unlock()
	s.failure.at = time.Time{} // treat the failure as too old to still apply
	if s.newProber == nil && !s.openFailed && s.Channel.Fill().Events == 0 {
		s.MarkReachable()
	}
}

// probeWhileFailing runs beside the sink's runner, until ctx ends.
func (s *Sink) probeWhileFailing(ctx context.Context) {
	f := &s.failure
	var prober component.Prober
	probeHasFailed := false
	for pace.Sleep(ctx, probeInterval) {
		if !s.IsFailing() {
			prober, probeHasFailed = nil, false
			continue
		}
		f.mu.Lock()
		cause, failedAt, taken := f.err, f.at, f.taken
		f.mu.Unlock()
		if s.Channel.Taken() == taken && s.Channel.Fill().Events > 0 {
			continue // the events are waiting for it, so it is still being tried
		}

		err := lifecycle.Guard(func() (err error) {
			if prober == nil {
				prober, err = s.newProber()
			}
			if err != nil {
				return err
			}
			return probe(ctx, prober)
		})
		// A probe cannot see every fault, such as a server that responds with errors. So its
		// success clears only a fault that a probe can see, or one too old to still apply.
		switch {
		case err != nil:
			probeHasFailed = true
		case probeHasFailed, isDialError(cause), time.Since(failedAt) > lifecycle.ErrorGrace:
			probeHasFailed = false
			f.mu.Lock()
			if f.at.Equal(failedAt) && ctx.Err() == nil {
				s.MarkReachable()
			}
			f.mu.Unlock()
		}
	}
}

func probe(ctx context.Context, prober component.Prober) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	findings := prober.Probe(ctx)
	if i := slices.IndexFunc(findings, func(f component.Finding) bool { return f.Err != nil }); i >= 0 {
		return findings[i].Err
	}
	return ctx.Err()
}

func isDialError(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}
