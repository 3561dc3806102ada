package source

import (
	"context"
	"errors"

	"example.com/millrace/agent/component"
)

// How a source divides its stop timeout. Each is a fraction of the timeout,
// counted from the request to stop.
const (
	// readGrace is for reading what has already arrived.
	readGrace = 0.2
	// putGrace is for putting the events in flight.
	putGrace = 0.5
	// respondGrace is for telling their senders the outcome.
	respondGrace = 0.75
)

// The errors that senders get when nothing is wrong with their events.
var (
	errStopping = errors.New("the source is stopping")
	errFailed   = errors.New("the source failed")
)

// afterDone is like [context.AfterFunc], and recovers a panic in f through goroutines.
func afterDone(ctx context.Context, goroutines *component.Goroutines, f func()) (stop func() bool) {
	return context.AfterFunc(ctx, func() { goroutines.Run(f) })
}

// A server is the part that the RPC and HTTP servers have in common.
type server interface {
	Shutdown(ctx context.Context) error
	Close() error
}

// serveUntil runs serve, and stops s when that fails or ctx ends.
func serveUntil(ctx context.Context, goroutines *component.Goroutines, s server, serve func() error) error {
	serving, failed := context.WithCancel(ctx)
	result := make(chan error, 1)
	goroutines.Go(nil, func() {
		defer failed()
		defer close(result)
		result <- serve()
	})
	<-serving.Done()
	stopped := ctx.Err() != nil

	responding, cancel := context.WithTimeout(context.WithoutCancel(ctx), component.Grace(ctx, respondGrace))
	defer cancel()
	if s.Shutdown(responding) != nil {
		_ = s.Close() // the listener is closed already, and nothing else can fail
	}
	if err := <-result; !stopped {
		return err
	}
	return nil
}
