// Package sourcerunner keeps a source running: it restarts one that fails, and delays
// its Close until its batches have had the chance to become safe.
package sourcerunner

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/channelrunner"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/internal/processor"
	"example.com/millrace/internal/pace"
)

const openConnections = "OpenConnectionCount"

// A Source runs a [component.Source]. Status and Use are safe for concurrent use, and
// the other methods may be called only by the supervisor.
type Source struct {
	*lifecycle.Unit
	Processor *processor.Processor

	node  *loader.Source
	acks  pendingAcks
	abort atomic.Pointer[func(error)] // ends the current Run, after a panic

	mu      sync.Mutex // guards session, which only the supervisor changes
	session *session   // nil unless running

	// Only the supervisor uses these.
	task     *lifecycle.Task // the latest to use the source
	previous *Source         // the source that this one resumes from at its next start

	needsClose bool // only the tasks use this
}

// New returns a source that is not running. channels includes those that it feeds.
func New(node *loader.Source, channels []*channelrunner.Channel, deadLetters *deadletter.File, panics lifecycle.Panics) *Source {
	unit := lifecycle.NewUnit(lifecycle.SourceRole, &node.Node, panics, "AppendReceivedCount", "AppendAcceptedCount",
		"AppendBatchReceivedCount", "AppendBatchAcceptedCount", "EventReadFail", "GenericProcessingFail")
	s := &Source{Unit: unit, node: node, Processor: processor.New(unit, node, channels, deadLetters)}
	s.acks.settled = pace.NewSignal()
	node.Goroutines.OnPanic(func(err *component.PanicError) {
		s.ReportPanic(err)
		if abort := s.abort.Load(); abort != nil {
			(*abort)(err)
		}
	})
	return s
}

// SameAs reports whether s can keep running in place of other, which a reload has built.
func (s *Source) SameAs(other *Source) bool {
	return s.SameKeys(other.Unit) && slices.Equal(s.Processor.Channels(), other.Processor.Channels())
}

// IsRunning reports whether Start has come after the last BeginStop.
func (s *Source) IsRunning() bool { return s.session != nil }

// ResumeFrom makes s resume, at its next start, from where previous stopped reading.
func (s *Source) ResumeFrom(previous *Source) {
	if previous.task != nil && previous.task.HasEnded() && s.SameType(previous.Unit) {
		s.previous = previous
	}
}

// Start opens the source, and runs it once proceed is closed. The result is closed after
// its first attempt to open.
func (s *Source) Start(ctx context.Context, proceed <-chan struct{}) <-chan struct{} {
	session := new(session)
	session.closing, session.close = context.WithCancel(context.Background())
	s.setSession(session)
	s.Processor.SetOverflow(channelrunner.NewOverflow(session.closing))
	tried, previous := make(chan struct{}), s.previous
	s.previous = nil
	s.task = lifecycle.Spawn(ctx, func(ctx context.Context) {
		s.close(ctx, time.Now().Add(lifecycle.RestartTimeout)) // if a stop interrupted a reload
		if resumer, ok := s.node.Component.(component.Resumer); ok && previous != nil {
			_ = s.Call(func() error { resumer.ResumeFrom(previous.node.Component); return nil }) // Call reports a panic
		}
		s.keepRunning(ctx, proceed, sync.OnceFunc(func() { close(tried) }))
		session.inFlight.Wait()
		if !s.needsClose {
			s.MarkStopped()
		}
	}, s.task)
	return tried
}

// BeginStop asks the source to return from Run by deadline. It then closes at once,
// unless it has batches that are not yet safe: BeginClose must follow.
func (s *Source) BeginStop(deadline time.Time) {
	if s.IsRunning() {
		s.session.close()
		s.setSession(nil)
		s.task.Stop(deadline)
	}
}

// BeginClose closes a stopped source once its batches are safe, or at safeBy. It
// gives Close until deadline.
func (s *Source) BeginClose(ctx context.Context, safeBy, deadline time.Time) {
	if s.task == nil {
		return
	}
	s.task = lifecycle.Spawn(ctx, func(ctx context.Context) {
		if s.needsClose {
			s.acks.await(ctx, safeBy)
			s.close(ctx, deadline)
			s.MarkStopped()
		}
	}, s.task)
}

// Wait reports whether what BeginStop or BeginClose began has ended, by deadline and
// before ctx has.
func (s *Source) Wait(ctx context.Context, deadline time.Time) bool {
	return s.task.Wait(ctx, deadline)
}

func (s *Source) keepRunning(ctx context.Context, proceed <-chan struct{}, tried func()) {
	backoff := lifecycle.NewBackoff()
	for ctx.Err() == nil {
		began := time.Now()
		s.runOnce(ctx, proceed, tried)
		if time.Since(began) > lifecycle.MaxBackoff {
			backoff.Reset()
		}
		if pace.Sleep(ctx, backoff.NextBackOff()) {
			s.Restarts.Add(1)
		}
	}
}

// runOnce opens the source, and runs it until it fails or ctx ends.
func (s *Source) runOnce(ctx context.Context, proceed <-chan struct{}, tried func()) {
	defer tried()
	run, cancel := context.WithCancel(ctx)
	defer cancel()
	fail := func(err error) {
		if run.Err() == nil {
			s.MarkFailing(err)
			cancel()
		}
	}
	s.abort.Store(&fail)

	if err := s.Call(func() error { return s.node.Component.Open(run) }); err != nil {
		fail(err)
		return
	}
	s.needsClose = true
	if run.Err() == nil {
		s.MarkWorking()
	}
	tried()
	if lifecycle.Await(run, proceed, time.Time{}) {
		if err := s.Call(func() error { return s.node.Component.Run(run, output{s.Processor, s}) }); err != nil {
			fail(err)
		}
	}
	<-run.Done() // Run may return early with no more events, which is not a failure

	if s.acks.any() {
		s.Processor.Flush()
		s.acks.await(ctx, time.Now().Add(lifecycle.RestartTimeout))
		if ctx.Err() != nil {
			return // the supervisor closes the source after the channels have saved
		}
	}
	s.close(ctx, time.Now().Add(component.Grace(run, 1)))
}

func (s *Source) close(ctx context.Context, deadline time.Time) {
	if !s.needsClose {
		return
	}
	s.needsClose = false
	if err := s.CallClose(ctx, deadline, s.node.Component.Close); err != nil {
		s.Log.Warn("source did not close cleanly", "error", err)
	}
}

// Status returns a snapshot.
func (s *Source) Status() component.Status {
	s.Processor.RefreshHealth()
	status := s.Unit.Status()
	status.Channels, status.Chooser = slices.Clone(s.node.Channels), s.node.Selector.Type
	for _, c := range s.Processor.Channels() {
		if c.Refuses(s.Name) {
			status.RefusedBy = append(status.RefusedBy, c.Name)
		}
	}
	status.Drops = s.Processor.Drops()
	for _, interceptor := range s.node.Interceptors {
		status.Interceptors = append(status.Interceptors, interceptor.Type)
	}
	if _, ok := status.Gauges[openConnections]; !ok {
		status.Gauges[openConnections] = 0
	}
	return status
}
