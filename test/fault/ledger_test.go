package fault

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"example.com/millrace/event"
)

const pageSize = 1 << 16

// A ledger numbers events and records, from the servers' side, which calls
// stored each.
type ledger struct {
	pages [1 << 12]atomic.Pointer[[pageSize]entry]
	calls atomic.Uint32

	mu         sync.Mutex
	issued     uint32
	lastCalls  map[context.Context]uint32 // by connection
	duplicates []duplicate
	corrupt    int
	overtakers []uint32 // events that were first stored before the previous one of their key
}

type entry struct {
	storedBy  atomic.Uint32         // the last call that stored the event
	abandoned atomic.Bool           // whether its sender may have stopped waiting before the response
	key       atomic.Uint32         // an index of keyHeaders
	previous  atomic.Pointer[entry] // the one before it with that key, if order is promised
}

// A duplicate is an event that arrived again after a call had stored it.
type duplicate struct{ id, earlierCall, call uint32 }

func newLedger() *ledger { return &ledger{lastCalls: map[context.Context]uint32{}} }

func (l *ledger) entry(id uint32) *entry { return &l.pages[id/pageSize].Load()[id%pageSize] }

func (l *ledger) stored(e event.Event) bool { return l.entry(idOf(e)).storedBy.Load() != 0 }

const (
	keyHeader     = "user"
	keysPerCaller = 8
)

// keyHeaders has the headers of each key.
var keyHeaders = func() (all [callers * keysPerCaller]event.Headers) {
	for i := range all {
		all[i] = event.Headers{{Key: keyHeader, Value: strconv.Itoa(i)}}
	}
	return all
}()

// A caller is one goroutine that sends. It has keys of its own, so that the order of
// their events is known.
type caller struct {
	*rand.Rand
	firstKey int
	ordered  bool // whether the sender promises order
	last     [keysPerCaller]*entry
}

// assignKey makes e the next event of one of c's keys, and returns its headers.
func (c *caller) assignKey(e *entry) event.Headers {
	key := c.IntN(keysPerCaller)
	e.key.Store(uint32(c.firstKey + key))
	if c.ordered {
		e.previous.Store(c.last[key])
		c.last[key] = e
	}
	return keyHeaders[c.firstKey+key]
}

// issue returns n new events from c, whose bodies repeat their numbers.
func (l *ledger) issue(c *caller, n int) []event.Event {
	l.mu.Lock()
	first := l.issued
	l.issued += uint32(n)
	if page := &l.pages[l.issued/pageSize]; page.Load() == nil {
		page.Store(new([pageSize]entry))
	}
	l.mu.Unlock()

	events, bodies := make([]event.Event, n), make([]byte, 0, n*bodySize)
	for i := range events {
		bodies = appendBody(bodies, first+uint32(i))
		events[i] = event.Event{Headers: c.assignKey(l.entry(first + uint32(i))), Body: bodies[i*bodySize:]}
	}
	return events
}

const bodySize = 32

func appendBody(dst []byte, id uint32) []byte {
	for range bodySize / 4 {
		dst = binary.BigEndian.AppendUint32(dst, id)
	}
	return dst
}

func idOf(e event.Event) uint32 { return binary.BigEndian.Uint32(e.Body) }

// HandleEvents stores a call. The server gives each connection one context.
func (l *ledger) HandleEvents(connection context.Context, events []event.Event) error {
	call := l.calls.Add(1)
	var again []duplicate
	var overtakers []uint32
	var want [bodySize]byte
	corrupt := 0
	for _, e := range events {
		if len(e.Body) != bodySize || string(e.Body) != string(appendBody(want[:0], idOf(e))) ||
			!slices.Equal(e.Headers, keyHeaders[l.entry(idOf(e)).key.Load()]) {
			corrupt++
			continue
		}
		entry := l.entry(idOf(e))
		if previous := entry.previous.Load(); previous != nil && previous.storedBy.Load() == 0 {
			overtakers = append(overtakers, idOf(e))
		}
		if earlier := entry.storedBy.Swap(call); earlier != 0 {
			again = append(again, duplicate{id: idOf(e), earlierCall: earlier, call: call})
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastCalls[connection] = call
	l.duplicates = append(l.duplicates, again...)
	l.corrupt += corrupt
	l.overtakers = append(l.overtakers, overtakers...)
	return nil
}

// audit checks, once the servers have stopped, that each key kept its order, and that
// at most one acknowledged call stored each event. A call may have gone unacknowledged
// if it was the last on its connection, or if its sender had stopped waiting.
func (l *ledger) audit() error {
	if l.corrupt > 0 {
		return fmt.Errorf("%d events arrived corrupted", l.corrupt)
	}
	if len(l.overtakers) > 0 {
		return fmt.Errorf("%d events, such as %d, were stored before the previous one of their key", len(l.overtakers), l.overtakers[0])
	}
	last := map[uint32]bool{}
	for _, call := range l.lastCalls {
		last[call] = true
	}
	acknowledgedBy := map[uint32]uint32{}
	for _, d := range l.duplicates {
		for _, call := range []uint32{d.earlierCall, d.call} {
			if last[call] || l.entry(d.id).abandoned.Load() {
				continue
			}
			if other := acknowledgedBy[d.id]; other != 0 && other != call {
				return fmt.Errorf("event %d was stored by calls %d and %d, both acknowledged", d.id, other, call)
			}
			acknowledgedBy[d.id] = call
		}
	}
	return nil
}
