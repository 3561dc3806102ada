package component

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// A PanicError is a recovered panic.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Goroutines starts a component's goroutines and timers. After a panic in one of them,
// the agent cancels its calls to the component, closes the component and opens it again.
// So release locks with defer, and never wait without a context.
//
// Outside an agent a panic is not recovered, unless [Goroutines.OnPanic] was called.
type Goroutines struct {
	onPanic atomic.Pointer[func(*PanicError)]
}

// Go runs f on a new goroutine that wg waits for. wg may be nil.
func (g *Goroutines) Go(wg *sync.WaitGroup, f func()) {
	if wg == nil {
		go g.Run(f)
		return
	}
	wg.Go(func() { g.Run(f) })
}

// Start runs each of loops on a new goroutine. stop cancels their context, and waits for
// them to return.
func (g *Goroutines) Start(ctx context.Context, loops ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, loop := range loops {
		g.Go(&running, func() { loop(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// AfterFunc is [time.AfterFunc].
func (g *Goroutines) AfterFunc(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() { g.Run(f) })
}

// Run calls f on a goroutine that something else started, such as a library.
func (g *Goroutines) Run(f func()) {
	defer func() {
		if value := recover(); value != nil {
			g.Panicked(value, debug.Stack())
		}
	}()
	f()
}

// Panicked reports a panic that the component or a library has recovered itself.
func (g *Goroutines) Panicked(value any, stack []byte) {
	report := g.onPanic.Load()
	if report == nil {
		panic(value)
	}
	(*report)(&PanicError{Value: value, Stack: stack})
}

// OnPanic sets the function that receives recovered panics. The agent calls it, and so
// may a test.
func (g *Goroutines) OnPanic(report func(*PanicError)) { g.onPanic.Store(&report) }
