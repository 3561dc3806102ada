package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

// A source keeps a component.Source running.
type source struct {
	*unit
	plan      *loader.Source
	processor *processor

	// These are the supervisor's.
	running bool
	task    *task

	doorMu sync.Mutex
	door   *door // nil unless running
}

// A door admits the calls of Agent.Put to one run of a source.
type door struct {
	closing context.Context
	close   context.CancelFunc
	guests  sync.WaitGroup
}

func newSource(p *loader.Source, channels []*channel, shared *services) *source {
	u := newUnit(sourceRole, &p.Node, shared, "AppendReceivedCount", "AppendAcceptedCount",
		"AppendBatchReceivedCount", "AppendBatchAcceptedCount", "EventReadFail", "GenericProcessingFail", deadLetterCount)
	return &source{unit: u, plan: p, processor: newProcessor(u, p, channels)}
}

func (s *source) channels() []*channel { return s.processor.channels }

// requires reports whether c being full can hold back the source's senders.
func (s *source) requires(c *channel) bool {
	position := slices.Index(s.channels(), c)
	required := position >= 0
	if selector, ok := s.processor.selector.(component.Requirer); ok && required {
		_ = guard(func() error { required = selector.Requires(position); return nil }) // a snapshot must not panic
	}
	return required
}

func (s *source) sameAs(other *source) bool {
	return s.sameKeys(other.unit) && slices.Equal(s.channels(), other.channels())
}

// start runs the source. The result is closed after its first try at opening.
func (s *source) start(ctx context.Context) <-chan struct{} {
	d := &door{}
	d.closing, d.close = context.WithCancel(context.Background())
	s.processor.lastCall.Store(&lastCall{stopping: d.closing})
	s.doorMu.Lock()
	s.door = d
	s.doorMu.Unlock()

	tried := make(chan struct{})
	s.running = true
	s.task = spawn(ctx, []*task{s.task}, func(ctx context.Context) {
		s.keepRunning(ctx, sync.OnceFunc(func() { close(tried) }))
		d.guests.Wait()
		s.markStopped()
	})
	return tried
}

// beginStop asks the source to stop. Its task ends when it has.
func (s *source) beginStop() {
	if !s.running {
		return
	}
	s.doorMu.Lock()
	s.door.close()
	s.door = nil
	s.doorMu.Unlock()
	s.running = false
	s.task.cancel()
}

func (s *source) keepRunning(ctx context.Context, tried func()) {
	pauses := newPauses()
	for ctx.Err() == nil {
		began := time.Now()
		err := s.call(func() error { return s.plan.Component.Open(ctx) })
		if err == nil {
			s.markWorking()
			tried()
			s.runOnce(ctx)
		} else if ctx.Err() == nil {
			s.markFailing(err)
			tried()
		}
		if time.Since(began) > longestPause {
			pauses.Reset()
		}
		if pace.Sleep(ctx, pauses.NextBackOff()) {
			s.restarts.Add(1)
		}
	}
}

// runOnce runs the open source until it fails or ctx ends, and closes it.
func (s *source) runOnce(ctx context.Context) {
	run, abort := context.WithCancel(ctx)
	defer abort()
	out := &output{processor: s.processor, run: run, abort: abort}
	s.plan.Goroutines.OnPanic(out.panicked)
	err := s.call(func() error {
		return s.plan.Component.Run(run, out)
	})
	switch {
	case err == nil:
		<-run.Done() // it may have no more to give, which is no failure
	case run.Err() == nil:
		s.markFailing(err)
	}
	if err := s.call(func() error { return s.plan.Component.Close(context.WithoutCancel(ctx)) }); err != nil {
		s.log.Warn("source did not close cleanly", "error", err)
	}
}

// An output is the component.Output of one run of a source.
type output struct {
	*processor
	run   context.Context
	abort context.CancelFunc
}

var _ component.Output = (*output)(nil)

func (o *output) PutAcked(ctx context.Context, events []event.Event, ack component.Ack) error {
	err := o.PutWait(ctx, events)
	if err == nil {
		ack.Done(nil)
	}
	return err
}

func (o *output) panicked(p *component.PanicError) {
	err := &panicError{value: p.Value, stack: p.Stack}
	o.source.reportPanic(err)
	if o.run.Err() == nil {
		o.source.markFailing(err)
		o.abort()
	}
}

// put is Agent.Put for a running source. It fails with errRestarting otherwise.
func (s *source) put(ctx context.Context, events []event.Event) error {
	s.doorMu.Lock()
	d := s.door
	if d == nil {
		s.doorMu.Unlock()
		return errRestarting
	}
	d.guests.Add(1)
	s.doorMu.Unlock()
	defer d.guests.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.closing, cancel)()
	copies := slices.Clone(events)
	detach(copies, component.SizeOf(copies))
	err := s.processor.Put(ctx, copies)
	if d.closing.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, component.ErrClosed)) {
		return errRestarting
	}
	return err
}

func (s *source) status() component.Status {
	status := s.snapshot()
	if b := s.processor.blockage(); b != nil && status.State == component.StateStart {
		setFailing(&status, b.err, b.since)
	}
	status.Channels, status.Chooser = slices.Clone(s.plan.Channels), s.plan.Selector.Type
	for _, interceptor := range s.plan.Interceptors {
		status.Interceptors = append(status.Interceptors, interceptor.Type)
	}
	if _, ok := status.Gauges[openConnections]; !ok {
		status.Gauges[openConnections] = 0
	}
	return status
}

const openConnections = "OpenConnectionCount"
