package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/millrace/agent/internal/background"
	"example.com/millrace/internal/pace"
)

// duplicateSignalWindow is how long after a signal another counts as the same one. timeout(1),
// for one, signals both its child and the child's process group.
const duplicateSignalWindow = 200 * time.Millisecond

// A signalError is [context.Canceled] in words that say what happened.
type signalError struct{}

func (signalError) Error() string { return "stopped by a signal" }
func (signalError) Unwrap() error { return context.Canceled }

// watchSignals returns a context that ends with ctx or at the first SIGINT or
// SIGTERM, and another that ends at the second. A third is left to the system.
func watchSignals(ctx context.Context) (stop, abort context.Context, release func()) {
	abort, cancelAbort := context.WithCancel(context.WithoutCancel(ctx))
	stop, cancelStop := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)

	unwatch := background.Go(abort, func(watching context.Context) {
		defer signal.Stop(signals)
		countSignals(watching, signals, func() { cancelStop(signalError{}) }, cancelAbort)
	})
	return stop, abort, func() {
		cancelStop(nil)
		cancelAbort()
		unwatch()
	}
}

// countSignals calls the next function of steps at each signal, until none is left or ctx ends.
func countSignals(ctx context.Context, signals <-chan os.Signal, steps ...func()) {
	var last time.Time
	for len(steps) > 0 && background.Wait(ctx, signals) {
		if time.Since(last) >= duplicateSignalWindow {
			steps[0]()
			steps, last = steps[1:], time.Now()
		}
	}
}

// ignoreSIGPIPE makes a write to a closed standard output return an error,
// where it would kill the process, until restore is called.
func ignoreSIGPIPE() (restore func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGPIPE)
	return func() { signal.Stop(signals) }
}

// announceStop logs message if the command is still running a moment after ctx
// has ended, so that a person knows what it waits for. Call done when it returns.
func (e *env) announceStop(ctx context.Context, message string) (done func()) {
	const delay = 300 * time.Millisecond
	return background.Go(context.Background(), func(running context.Context) {
		if background.Wait(running, ctx.Done()) && pace.Sleep(running, delay) {
			e.log.Info(message)
		}
	})
}
