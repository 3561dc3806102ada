package httpsink

import (
	"crypto/sha256"
	"slices"
	"sync"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
)

// repeats remembers the events that the destination accepted from batches that then failed.
// The agent rolls a batch back whole, so a lasting fault, such as one forbidden index among
// several, would otherwise duplicate the other events at every retry.
//
// Events are known by their content, and one is skipped for each that was accepted. Skipping an
// equal event instead loses nothing, since the original has been or will be sent a second time.
type repeats struct {
	// window is how many events may be in flight, and so how many the agent may write before
	// it has written every one that it rolled back.
	window int

	mu       sync.Mutex
	accepted map[[sha256.Size]byte]int
	left     int // events to deliver before the rest are forgotten
	scratch  []byte
}

func (r *repeats) digest(e event.Event) [sha256.Size]byte {
	r.scratch = eventjson.Append(r.scratch[:0], e)
	return sha256.Sum256(r.scratch)
}

func (r *repeats) remember(accepted [][]event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.left = r.window
	if len(r.accepted) > r.window {
		// They cannot all come again, so a group is giving the failed batches to another sink.
		r.accepted = nil
	}
	for _, e := range slices.Concat(accepted...) {
		if r.accepted == nil {
			r.accepted = map[[sha256.Size]byte]int{}
		}
		r.accepted[r.digest(e)]++
	}
}

// separate divides events into those that must be sent, and those that the destination has.
func (r *repeats) separate(events []event.Event) (pending, accepted []event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.accepted) == 0 {
		return events, nil
	}
	for _, e := range events {
		digest := r.digest(e)
		if r.accepted[digest] == 0 {
			pending = append(pending, e)
			continue
		}
		accepted = append(accepted, e)
		r.accepted[digest]--
		if r.accepted[digest] == 0 {
			delete(r.accepted, digest)
		}
	}
	return pending, accepted
}

// age counts events that were delivered. What has not come again by the end of the window
// went to another sink.
func (r *repeats) age(events int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.left = max(0, r.left-events)
	if r.left == 0 {
		r.accepted, r.scratch = nil, nil
	}
}
