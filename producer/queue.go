package producer

import (
	"context"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// A queue holds the accepted events, numbers them in order, and gives them to the
// workers in batches. It is a [*memoryQueue] or a [*spoolQueue], and is safe for
// concurrent use. Both have a put method too: see [Producer.send].
type queue interface {
	// take waits for the next batch, which with a backlog has up to most events. It
	// returns nil once the queue refuses events and has none left.
	take(most int) *batch
	// moveStoredFirst takes the outcomes of the first pending events of b, moves the stored
	// ones in front of the others, and returns how many they are. Both keep their order.
	moveStoredFirst(b *batch, outcomes []rpcclient.Outcome) int
	// remove deletes the first n pending events of b, which are consecutive, and were stored
	// or else given up. Removing the last one recycles b. After close it only reports false.
	remove(b *batch, n int, stored bool) bool
	// keepOversized copies the first pending event of b, which cause says can never be
	// stored, to where it is safe and delays no other. The caller then removes it.
	keepOversized(b *batch, cause error) error
	// undeliverable returns an error if such an event is only in memory.
	undeliverable() error

	// flush makes the accepted events available without lingering, and returns the
	// number after the last.
	flush(ctx context.Context) (end uint64, err error)

	// refuse makes every put fail with reason, including those that wait for space.
	refuse(reason error)
	// close follows refuse, once cause has stopped delivery. It returns the callbacks
	// of the undelivered events, the outcome to give them, and the result of Close.
	close(cause error) (callbacks []func(error), outcome, err error)

	// takeTracked returns copies of the tracker's events that are only in memory, in
	// order, and stops tracking them.
	takeTracked(tracker *Tracker) []event.Event

	// failure returns the error of the queue's own storage, while that is failing.
	failure() error
	// stats returns all but the counts that [Producer.Stats] adds.
	stats() Stats
}

// A batch is consecutive records that one worker delivers. They stay in order, unless a
// client that routes by key has stored some and not others.
type batch struct {
	records []record
	removed int    // how many of them have left the queue
	first   uint64 // the number of the record whose position is zero
	cost    int
	started time.Time // when its first event was added
	ready   bool      // whether it has stopped lingering
	joined  bool      // whether it was made from several
	next    *batch
}

// pending returns the records that are still to be delivered.
func (b *batch) pending() []record { return b.records[b.removed:] }

func (b *batch) copyOfFirst() event.Event { return appendCopies(nil, b.pending()[:1])[0] }

// firstPending returns the number of the first pending record.
func (b *batch) firstPending() uint64 { return b.first + uint64(b.pending()[0].position) }

// consecutive returns how many of the first n pending records have consecutive numbers.
func (b *batch) consecutive(n int) int {
	pending, count := b.pending(), 1
	for count < n && pending[count].position == pending[count-1].position+1 {
		count++
	}
	return count
}
