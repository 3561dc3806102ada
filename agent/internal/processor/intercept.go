package processor

import (
	"fmt"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/event"
)

// maxSpareHeaders keeps one odd event from enlarging all of the next batch.
const maxSpareHeaders = 16

// An interception is one batch on its way through a source's interceptors.
type interception struct {
	events     []event.Event
	next, kept int
	slab       event.Headers // gives each event's headers space to grow
	spare      int
	grew       int

	// These identify the current event and interceptor, in case of a panic.
	original    event.Event
	interceptor int
}

// intercept returns the events that are kept, at the start of events, and those
// that an interceptor failed or panicked on, as they arrived.
func (p *Processor) intercept(events []event.Event, size component.Size) (kept []event.Event, deadLetters []deadletter.Letter) {
	spare := int(p.spareHeaders.Load())
	in := interception{events: events, spare: spare, slab: make(event.Headers, size.Headers+spare*len(events))}
	for in.next < len(events) {
		if err := p.resume(&in); err != nil {
			err = fmt.Errorf("interceptor %s: %w", p.interceptors[in.interceptor].Name, err)
			p.source.ReportPanic(err)
			deadLetters = append(deadLetters, deadletter.Letter{Event: in.original, Reason: err.Error(), Stage: deadletter.Interceptors})
		}
	}
	if grew := min(in.grew, maxSpareHeaders); grew != spare && in.kept > 0 {
		p.spareHeaders.Store(int64(grew))
	}
	return events[:in.kept], deadLetters
}

// resume runs the interceptors until the end of the batch, or until an event fails.
func (p *Processor) resume(in *interception) (err error) {
	defer lifecycle.Catch(&err)
nextEvent:
	for in.next < len(in.events) {
		in.original = in.events[in.next]
		in.next++
		had := copy(in.slab, in.original.Headers)
		e := &in.events[in.kept]
		*e = event.Event{Headers: in.slab[: had : had+in.spare], Body: in.original.Body}
		in.slab = in.slab[had+in.spare:]
		for in.interceptor = range p.interceptors {
			interceptor := p.interceptors[in.interceptor].Component
			keep, err := interceptor.Intercept(e)
			if err != nil {
				return err
			}
			if !keep {
				p.dropped[in.interceptor].Add(1)
				continue nextEvent
			}
		}
		e.Headers = slices.Clip(e.Headers)
		in.grew = max(in.grew, len(e.Headers)-had)
		in.kept++
	}
	return nil
}

// Drops returns how many events each interceptor has dropped.
func (p *Processor) Drops() (drops []component.InterceptorDrops) {
	for i, interceptor := range p.interceptors {
		drops = append(drops, component.InterceptorDrops{Name: interceptor.Name, Type: interceptor.Type, Events: p.dropped[i].Load()})
	}
	return drops
}
