// Package eventset remembers the events that a destination stored from a batch that then
// failed, so that a sink can skip them when the agent retries the whole batch.
//
// Events are known by their content, since a durable channel reads them from disk again.
// Skipping an equal event instead loses nothing: it happens only if the original has been
// or will be delivered a second time.
package eventset

import (
	"crypto/sha256"
	"fmt"

	"example.com/millrace/event"
)

// A Set counts the events of each content. The nil Set is empty and ready to use.
type Set map[digest]int

type digest [sha256.Size]byte

func digestOf(e event.Event) (sum digest) {
	h := sha256.New()
	h.Write(fmt.Appendf(nil, "%q", []event.Header(e.Headers)))
	h.Write(e.Body)
	h.Sum(sum[:0])
	return sum
}

// Add remembers events.
func (s *Set) Add(events []event.Event) {
	for _, e := range events {
		if *s == nil {
			*s = make(Set, len(events))
		}
		(*s)[digestOf(e)]++
	}
}

// Take divides events into those that s has, which it forgets, and the rest.
func (s *Set) Take(events []event.Event) (found, rest []event.Event) {
	counts := *s
	if len(counts) == 0 {
		return nil, events
	}
	for _, e := range events {
		sum := digestOf(e)
		if counts[sum] == 0 {
			rest = append(rest, e)
			continue
		}
		found = append(found, e)
		counts[sum]--
		if counts[sum] == 0 {
			delete(counts, sum)
		}
	}
	return found, rest
}
