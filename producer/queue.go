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
	// moveStoredFirst calls that method of b while nothing else reads b.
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
	// sync makes the accepted events survive a crash. If only delivery can do that,
	// it is flush. Otherwise end is zero.
	sync(ctx context.Context) (end uint64, err error)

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

// A batch is records that one worker delivers. They are consecutive, unless a client
// that routes by key has stored some and not others.
type batch struct {
	records []record
	removed int      // how many of them have left the queue
	first   uint64   // the number of records[removed]
	numbers []uint64 // of each record, or nil while they are consecutive
	cost    int
	started time.Time // when its first event was added
	ready   bool      // whether it has stopped lingering
	joined  bool      // whether it was made from several
	next    *batch
}

// pending returns the records that are still to be delivered.
func (b *batch) pending() []record { return b.records[b.removed:] }

func (b *batch) copyOfFirst() event.Event { return new(decoder).appendCopies(nil, b.pending()[:1])[0] }

// consecutive returns how many of the first n pending records have consecutive numbers.
func (b *batch) consecutive(n int) int {
	if b.numbers == nil {
		return n
	}
	count := 1
	for count < n && b.numbers[b.removed+count] == b.first+uint64(count) {
		count++
	}
	return count
}

// advance forgets the first n pending records.
func (b *batch) advance(n int) {
	b.removed += n
	b.first += uint64(n)
	if b.removed < len(b.numbers) {
		b.first = b.numbers[b.removed]
	}
}

// moveStoredFirst takes the outcomes of the first pending records, moves the stored ones
// in front of the others, and returns how many they are. Both groups keep their order.
func (b *batch) moveStoredFirst(outcomes []rpcclient.Outcome) (stored int) {
	if b.numbers == nil {
		b.numbers = make([]uint64, len(b.records))
		for i := range b.pending() {
			b.numbers[b.removed+i] = b.first + uint64(i)
		}
	}
	stored = storedFirst(b.pending(), outcomes)
	storedFirst(b.numbers[b.removed:], outcomes)
	b.first = b.numbers[b.removed]
	return stored
}

func storedFirst[T any](items []T, outcomes []rpcclient.Outcome) (stored int) {
	var others []T
	for i, outcome := range outcomes {
		if outcome == rpcclient.Stored {
			items[stored] = items[i]
			stored++
		} else {
			others = append(others, items[i])
		}
	}
	copy(items[stored:], others)
	return stored
}
