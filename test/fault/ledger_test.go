package fault

import (
	"context"
	"encoding/binary"
	"fmt"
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
}

type entry struct {
	storedBy  atomic.Uint32 // the last call that stored the event
	abandoned atomic.Bool   // whether its sender may have stopped waiting before the response
}

// A duplicate is an event that arrived again after a call had stored it.
type duplicate struct{ id, earlierCall, call uint32 }

func newLedger() *ledger { return &ledger{lastCalls: map[context.Context]uint32{}} }

func (l *ledger) entry(id uint32) *entry { return &l.pages[id/pageSize].Load()[id%pageSize] }

func (l *ledger) stored(e event.Event) bool { return l.entry(idOf(e)).storedBy.Load() != 0 }

var headers = event.Headers{{Key: "host", Value: "web-1"}}

// issue returns n new events, whose bodies repeat their numbers.
func (l *ledger) issue(n int) []event.Event {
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
		events[i] = event.Event{Headers: headers, Body: bodies[i*bodySize:]}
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
	var want [bodySize]byte
	corrupt := 0
	for _, e := range events {
		if len(e.Body) != bodySize || string(e.Body) != string(appendBody(want[:0], idOf(e))) ||
			len(e.Headers) != 1 || e.Headers[0] != headers[0] {
			corrupt++
		} else if earlier := l.entry(idOf(e)).storedBy.Swap(call); earlier != 0 {
			again = append(again, duplicate{id: idOf(e), earlierCall: earlier, call: call})
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastCalls[connection] = call
	l.duplicates = append(l.duplicates, again...)
	l.corrupt += corrupt
	return nil
}

// audit checks, once the servers have stopped, that at most one acknowledged
// call stored each event. A call may have gone unacknowledged if it was the last
// on its connection, or if its sender had stopped waiting.
func (l *ledger) audit() error {
	if l.corrupt > 0 {
		return fmt.Errorf("%d events arrived corrupted", l.corrupt)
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
