package processor

import (
	"fmt"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/event"
)

// A routing holds the routes that the selector chose for one batch.
type routing struct {
	events []event.Event
	next   int
	first  *component.Route
	each   []*component.Route // nil while every event has had the first one's route
}

func (r *routing) record(route *component.Route) {
	switch {
	case r.next == 0:
		r.first = route
	case r.each != nil:
		r.each[r.next] = route
	case route != r.first:
		r.each = slices.Repeat([]*component.Route{r.first}, len(r.events))
		r.each[r.next] = route
	}
	r.next++
}

// route divides events among the channels, and appends the sub-batches to buffer. size
// is the size of events, and arrived is the size in bytes of the batch that they came
// in.
func (p *Processor) route(events []event.Event, size component.Size, arrived int, buffer []subBatch) pendingPut {
	put := pendingPut{subBatches: buffer}
	r := routing{events: events}
	for r.next < len(events) {
		if err := p.selectRest(&r); err != nil {
			err = fmt.Errorf("selector: %w", err)
			p.source.ReportPanic(err)
			put.deadLetters = append(put.deadLetters, deadletter.Letter{Event: events[r.next], Reason: err.Error(), Stage: deadletter.Selector})
			r.record(nil)
		}
	}

	switch {
	case r.each != nil:
		for _, route := range r.each {
			if isEmpty(route) {
				put.unrouted++
			}
		}
		put.subBatches = p.split(&r, arrived, buffer)
	case isEmpty(r.first):
		put.unrouted = len(events)
	default:
		cloneIfSmall(events, size, arrived)
		for _, position := range p.byName {
			if included, optional := includes(r.first, position); included {
				put.subBatches = append(put.subBatches, subBatch{channel: p.channels[position], events: events, size: size, optional: optional})
			}
		}
	}
	put.unrouted -= len(put.deadLetters) // they have no route either
	return put
}

// selectRest runs the selector until the end of the batch, or until it fails.
func (p *Processor) selectRest(r *routing) (err error) {
	defer lifecycle.Catch(&err)
	var checked *component.Route
	for r.next < len(r.events) {
		route := p.selector.Select(&r.events[r.next])
		if route != checked && route != nil {
			if err := p.check(route); err != nil {
				return err
			}
			checked = route
		}
		r.record(route)
	}
	return nil
}

func (p *Processor) check(route *component.Route) error {
	for _, positions := range [...][]int{route.Required, route.Optional} {
		for _, position := range positions {
			if position < 0 || position >= len(p.channels) {
				return fmt.Errorf("the selector chose channel index %d, but the source has %d channels", position, len(p.channels))
			}
		}
	}
	return nil
}

// split appends the sub-batches of a batch whose events have different routes.
func (p *Processor) split(r *routing, arrived int, subBatches []subBatch) []subBatch {
	for _, position := range p.byName {
		for _, optional := range [...]bool{false, true} {
			events := r.gather(position, optional)
			if len(events) == 0 {
				continue
			}
			size := component.SizeOf(events)
			cloneIfSmall(events, size, arrived)
			subBatches = append(subBatches, subBatch{channel: p.channels[position], events: events, size: size, optional: optional})
		}
	}
	return subBatches
}

// gather copies out the events that have the channel at position as an optional
// one, or as a required one.
func (r *routing) gather(position int, optional bool) []event.Event {
	belongs := func(route *component.Route) bool {
		included, isOptional := includes(route, position)
		return included && isOptional == optional
	}
	n := 0
	for _, route := range r.each {
		if belongs(route) {
			n++
		}
	}
	events := make([]event.Event, 0, n)
	for i := 0; len(events) < n; i++ {
		if belongs(r.each[i]) {
			events = append(events, r.events[i])
		}
	}
	return events
}

func includes(route *component.Route, position int) (included, optional bool) {
	switch {
	case route == nil:
		return false, false
	case slices.Contains(route.Required, position):
		return true, false
	}
	return slices.Contains(route.Optional, position), true
}

func isEmpty(route *component.Route) bool {
	return route == nil || len(route.Required)+len(route.Optional) == 0
}

// cloneIfSmall copies events if they are a small part of the batch that they arrived in.
// Otherwise they would keep its whole buffer in memory, which a channel's limits do not
// count.
func cloneIfSmall(events []event.Event, size component.Size, arrived int) {
	if 2*size.Bytes < arrived {
		cloneInPlace(events, size)
	}
}
