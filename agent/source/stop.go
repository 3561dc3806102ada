package source

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"example.com/millrace/agent/component"
)

// A source has two seconds to stop. These times count from the request to stop.
const (
	// readGrace is for reading what has already arrived.
	readGrace = 500 * time.Millisecond
	// putGrace is for putting the events in hand.
	putGrace = 1200 * time.Millisecond
	// answerGrace is for telling their senders the outcome.
	answerGrace = 1700 * time.Millisecond
)

// What senders are told when their events are not at fault.
var (
	errStopping = errors.New("the source is stopping")
	errFailed   = errors.New("the source failed")
)

// outlive returns a context that ends a grace period after ctx does.
func outlive(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		timer := time.AfterFunc(grace, cancel)
		context.AfterFunc(later, func() { timer.Stop() })
	})
	return later, func() {
		unwatch()
		cancel()
	}
}

// A server is the part that the RPC and HTTP servers have in common.
type server interface {
	Shutdown(ctx context.Context) error
	Close() error
}

// serveUntil runs serve, and stops s when that fails or ctx ends.
func serveUntil(ctx context.Context, s server, serve func() error) error {
	serving, failed := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() {
		result <- serve()
		failed()
	}()
	<-serving.Done()
	stopped := ctx.Err() != nil

	answering, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerGrace)
	defer cancel()
	if s.Shutdown(answering) != nil {
		_ = s.Close() // the listener is closed already, and nothing else can fail
	}
	if err := <-result; !stopped {
		return err
	}
	return nil
}

// reportPanic is deferred on each goroutine that a source starts.
func reportPanic(out component.Output) {
	if value := recover(); value != nil {
		out.Panicked(value, debug.Stack())
	}
}
