// Package dryrun passes sample events through a source's interceptors and selector, and
// asks the sinks where they would write them. It opens no component.
package dryrun

import (
	"fmt"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/event"
)

// A Result is what would happen to one event.
type Result struct {
	// In is the event as the source made it, and Out as the last interceptor to keep it left it.
	In, Out event.Event
	// Changes has an element for each interceptor that changed the event.
	Changes []Change
	// DroppedBy is the name of the interceptor that dropped it, if one did.
	DroppedBy string
	// Err is why it would be dead-lettered before it reached a channel.
	Err      error
	Channels []Channel
}

// A Change is the work of one interceptor.
type Change struct {
	Interceptor   string
	Before, After event.Event
}

// A Channel is one that would get the event.
type Channel struct {
	Name     string
	Optional bool
	Sinks    []Sink
}

// A Sink is one that could take the event from a channel.
type Sink struct {
	Name, Type string
	// Destination is empty if it does not depend on the event.
	Destination string
	// Err is why the sink would dead-letter the event.
	Err error
}

// Run returns what would happen to e, which is an event of source.
func Run(plan *loader.Plan, source *loader.Source, e event.Event) Result {
	r := Result{In: e, Out: e}
	for _, node := range source.Interceptors {
		next, keep := r.Out.Clone(), false
		err := lifecycle.Guard(func() (err error) {
			keep, err = node.Component.Intercept(&next)
			return err
		})
		switch {
		case err != nil:
			r.Err = fmt.Errorf("interceptor %s: %w", node.Name, err)
			return r
		case !keep:
			r.DroppedBy = node.Name
			return r
		case !slices.Equal(next.Body, r.Out.Body) || !slices.Equal(next.Headers, r.Out.Headers):
			r.Changes = append(r.Changes, Change{Interceptor: node.Name, Before: r.Out, After: next})
		}
		r.Out = next
	}
	if err := lifecycle.Guard(func() error { r.route(plan, source); return nil }); err != nil {
		r.Channels, r.Err = nil, fmt.Errorf("selector: %w", err)
	}
	return r
}

func (r *Result) route(plan *loader.Plan, source *loader.Source) {
	route := source.Selector.Component.Select(&r.Out)
	if route == nil {
		return
	}
	for _, position := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(route.Required, route.Optional)))) {
		name := source.Channels[position]
		r.Channels = append(r.Channels, Channel{Name: name, Optional: !slices.Contains(route.Required, position), Sinks: locate(plan, name, &r.Out)})
	}
}

// locate asks each sink of a channel where it would write e.
func locate(plan *loader.Plan, channel string, e *event.Event) (sinks []Sink) {
	for _, group := range plan.Groups {
		for _, node := range group.Sinks {
			if node.Channel != channel {
				continue
			}
			sink := Sink{Name: node.Name, Type: node.Type}
			if locator, ok := node.Component.(component.Locator); ok {
				sink.Err = lifecycle.Guard(func() (err error) {
					sink.Destination, err = locator.Locate(e)
					return err
				})
			}
			sinks = append(sinks, sink)
		}
	}
	return sinks
}
