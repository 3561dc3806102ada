package httpsink

import (
	"slices"
	"sync"

	"example.com/millrace/agent/internal/eventset"
	"example.com/millrace/event"
)

// repeats remembers the events that the destination accepted from batches that then failed.
// The agent rolls a batch back whole, so a lasting fault, such as one forbidden index among
// several, would otherwise duplicate the other events at every retry.
type repeats struct {
	// window is how many events may be in flight, and so how many the agent may write before
	// it has written every one that it rolled back.
	window int

	mu       sync.Mutex
	accepted eventset.Set
	left     int // events to deliver before the rest are forgotten
}

func (r *repeats) remember(accepted [][]event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.left = r.window
	if len(r.accepted) > r.window {
		// They cannot all come again, so a group is giving the failed batches to another sink.
		r.accepted = nil
	}
	r.accepted.Add(slices.Concat(accepted...))
}

// separate divides events into those that the destination has, and those that must be sent.
func (r *repeats) separate(events []event.Event) (accepted, pending []event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.accepted.Take(events)
}

// age counts events that were delivered. What has not come again by the end of the window
// went to another sink.
func (r *repeats) age(events int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.left = max(0, r.left-events)
	if r.left == 0 {
		r.accepted = nil
	}
}
