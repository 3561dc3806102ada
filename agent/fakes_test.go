package agent_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

var errDown = errors.New("the destination is down")

// A fake is the behaviour and the record of the component of one name.
type fake struct {
	onOpen, onClose, onSync, onTake hook[func() error]
	onWrite                         hook[func(context.Context, []event.Event) error] // also a channel's Put
	onRun                           hook[func(context.Context, component.Output) error]
	out                             atomic.Pointer[component.Output]

	opens, closes, writes, syncs, takes, resumes atomic.Int64

	mu               sync.Mutex
	stored, unsynced []event.Event
	open             []openBatch
	goroutines       *component.Goroutines
}

func (r *harness) fake(name string) *fake {
	f, _ := r.fakes.LoadOrStore(name, &fake{})
	return f.(*fake)
}

func (f *fake) output() component.Output { return *f.out.Load() }

func (f *fake) goDown() { f.onWrite.set(func(context.Context, []event.Event) error { return errDown }) }

func (f *fake) events() []event.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.stored)
}

func (f *fake) bodies() (bodies []string) {
	for _, e := range f.events() {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

func run(h *hook[func() error], calls *atomic.Int64) error {
	calls.Add(1)
	if f := h.f.Load(); f != nil {
		return (*f)()
	}
	return nil
}

func (f *fake) write(ctx context.Context, events []event.Event) error {
	f.writes.Add(1)
	if write := f.onWrite.f.Load(); write != nil {
		return (*write)(ctx, events)
	}
	return nil
}

// A part is a fake source or sink.
type part struct {
	*fake
	harness   *harness
	batchSize int
}

func (p *part) Keys() []config.Key {
	return []config.Key{config.Int(&p.batchSize, "batchSize", "").Default(100)}
}

func (p *part) Configure(setup *component.Setup) error {
	p.fake = p.harness.fake(setup.Name)
	p.goroutines = setup.Goroutines
	return nil
}

func (p *part) BatchSize() int              { return p.batchSize }
func (p *part) Open(context.Context) error  { return run(&p.onOpen, &p.opens) }
func (p *part) Close(context.Context) error { return run(&p.onClose, &p.closes) }

func (p *part) ResumeFrom(component.Source) { p.resumes.Add(1) }

func (p *part) Run(ctx context.Context, out component.Output) error {
	p.out.Store(&out)
	if f := p.onRun.f.Load(); f != nil {
		return (*f)(ctx, out)
	}
	return nil
}

func (p *part) Write(ctx context.Context, batch *component.Batch) error {
	return p.writeTo(ctx, &p.stored, batch)
}

// A refusalError from a hook has a fake sink refuse the events that it matches.
type refusalError struct {
	component.Refusal
	matches func(event.Event) bool
}

func (e *refusalError) Error() string { return e.Err.Error() }

func (p *part) writeTo(ctx context.Context, to *[]event.Event, batch *component.Batch) error {
	err := p.write(ctx, batch.Events)
	refusing, _ := errors.AsType[*refusalError](err)
	if err != nil && refusing == nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range batch.Events {
		if refusing != nil && refusing.matches(e) {
			batch.Refuse(component.Refusal{Event: e, Err: refusing.Err, ByDestination: refusing.ByDestination})
		} else {
			*to = append(*to, e)
		}
	}
	return nil
}

// A syncingPart loses what it has not synced when it fails or is closed.
type syncingPart struct{ part }

func (p *syncingPart) Write(ctx context.Context, batch *component.Batch) error {
	return p.writeTo(ctx, &p.unsynced, batch)
}

func (p *syncingPart) Sync(context.Context) error {
	err := run(&p.onSync, &p.syncs)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.stored = append(p.stored, p.unsynced...)
	}
	p.unsynced = nil
	return err
}

func (p *syncingPart) Close(ctx context.Context) error {
	p.unsynced = nil
	return p.part.Close(ctx)
}

// A deferringPart keeps each batch open until the test finishes it, or Sync does.
type deferringPart struct{ part }

type openBatch struct {
	events []event.Event
	finish func(error)
}

func (p *deferringPart) Write(ctx context.Context, batch *component.Batch) error {
	open := openBatch{finish: batch.Defer()}
	if err := p.writeTo(ctx, &open.events, batch); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(p.open, open)
	return nil
}

func (p *deferringPart) Sync(context.Context) error {
	err := run(&p.onSync, &p.syncs)
	for more := err == nil; more; {
		more = p.finish(0, nil)
	}
	return err
}

func (p *deferringPart) Close(ctx context.Context) error {
	p.mu.Lock()
	p.open = nil
	p.mu.Unlock()
	return p.part.Close(ctx)
}

// finish ends the open batch at index, and reports whether there is one.
func (f *fake) finish(index int, err error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if index >= len(f.open) {
		return false
	}
	if err == nil {
		f.stored = append(f.stored, f.open[index].events...)
	}
	f.open[index].finish(err)
	copy(f.open[1:], f.open[:index]) // unlike slices.Delete, this is cheap near the front of a long list
	f.open = f.open[1:]
	return true
}

// A fakeChannel is a memory channel with hooks, which cannot reserve.
type fakeChannel struct {
	component.Channel
	*fake
	harness *harness
}

func (c *fakeChannel) Configure(setup *component.Setup) error {
	c.fake = c.harness.fake(setup.Name)
	return c.Channel.(component.Configurer).Configure(setup)
}

func (c *fakeChannel) Open(ctx context.Context) error {
	if err := run(&c.onOpen, &c.opens); err != nil {
		return err
	}
	return c.Channel.Open(ctx)
}

func (c *fakeChannel) Put(ctx context.Context, events []event.Event, size component.Size, receipt *component.Receipt) error {
	if err := c.write(ctx, events); err != nil {
		return err
	}
	return c.Channel.Put(ctx, events, size, receipt)
}

func (c *fakeChannel) NewConsumer(wake chan<- struct{}) (component.Consumer, error) {
	consumer, err := c.Channel.NewConsumer(wake)
	return fakeConsumer{Consumer: consumer, fake: c.fake}, err
}

type fakeConsumer struct {
	component.Consumer
	*fake
}

func (c fakeConsumer) Take(maxEvents, maxBytes int) ([]event.Event, error) {
	if err := run(&c.onTake, &c.takes); err != nil {
		return nil, err
	}
	return c.Consumer.Take(maxEvents, maxBytes)
}

func (c *fakeChannel) Close(ctx context.Context) error {
	return errors.Join(c.Channel.Close(ctx), run(&c.onClose, &c.closes))
}

// scripted is an interceptor, a selector and a processor that obeys the bodies.
type scripted struct {
	component.NoKeys
	calls *atomic.Int64
}

func (s scripted) Intercept(e *event.Event) (keep bool, err error) {
	s.calls.Add(1)
	e.Headers.Set("seen", string(e.Body[:1]))
	e.Headers.Set("twice", "yes")
	if string(e.Body) == "panic" {
		panic("a bug")
	}
	if string(e.Body) == "-secret" {
		return false, errDown
	}
	return e.Body[0] != '-', nil
}

var firstChannel = &component.Route{Required: []int{0}}

func (scripted) Select(e *event.Event) *component.Route {
	switch string(e.Body) {
	case "panic":
		panic("a bug")
	case "astray":
		return &component.Route{Required: []int{7}}
	}
	return firstChannel
}

func (s scripted) Process(turn func(int) error) error {
	if s.calls.Add(1) == 1 {
		panic("a bug")
	}
	return turn(0)
}

func (r *harness) addFakes(registry *component.Registry) {
	registry.Sources.Add("fake", func() component.Source { return &part{harness: r} })
	registry.Sinks.Add("fake", func() component.Sink { return &part{harness: r} })
	registry.Sinks.Add("syncing", func() component.Sink { return &syncingPart{part{harness: r}} })
	registry.Sinks.Add("deferring", func() component.Sink { return &deferringPart{part{harness: r}} })
	memory, _ := registry.Channels.Find("type", "memory")
	registry.Channels.Add("fake", func() component.Channel { return &fakeChannel{Channel: memory.New(), harness: r} })
	script := scripted{calls: &r.fake("script").writes}
	registry.Interceptors.Add("scripted", func() component.Interceptor { return script })
	registry.ChannelSelectors.Add("scripted", func() component.ChannelSelector { return script })
	registry.SinkProcessors.Add("scripted", func() component.SinkProcessor { return script })
}

// refusing makes a sink say that it can never write the events with body.
func refusing(body string) func(context.Context, []event.Event) error {
	return func(_ context.Context, events []event.Event) error {
		if matches := func(e event.Event) bool { return string(e.Body) == body }; slices.ContainsFunc(events, matches) {
			return &refusalError{Refusal: component.Refusal{Err: errors.New("too odd")}, matches: matches}
		}
		return nil
	}
}

func panickingOn(body string) func(context.Context, []event.Event) error {
	return func(ctx context.Context, events []event.Event) error {
		if refusing(body)(ctx, events) != nil {
			panic("a bug")
		}
		return nil
	}
}

func taking(d time.Duration) func(context.Context, []event.Event) error {
	return func(ctx context.Context, _ []event.Event) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
