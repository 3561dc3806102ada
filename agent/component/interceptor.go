package component

import "example.com/millrace/event"

// An Interceptor changes or drops events on their way from a source.
type Interceptor interface {
	Component
	// Intercept may set and delete the headers of e and give it a new body, but
	// must not write into the old one. It reports whether to keep the event. After
	// an error or a panic the event goes to the dead-letter file, as it arrived. It
	// is called concurrently.
	Intercept(e *event.Event) (keep bool, err error)
}

// A ChannelSelector chooses the channels for each of a source's events.
type ChannelSelector interface {
	Component
	// Select returns where e goes, or nil for nowhere. It is called
	// concurrently, and must not change e. Return routes made in advance: a
	// batch whose events all get the same one is not copied.
	Select(e *event.Event) *Route
}

// A Requirer is a [ChannelSelector] that can say which channels it requires, so that a
// full optional one does not make the agent unready. Any other selector is assumed to
// require them all.
type Requirer interface {
	// Requires reports whether any route requires the channel at position.
	Requires(position int) bool
}

// A Route is a set of channels, by their positions in [Setup.Members].
type Route struct {
	// Required channels must all take the event, or its sender is refused.
	Required []int
	// Optional channels take it only if they have free capacity now.
	Optional []int
}
