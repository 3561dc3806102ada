package transport

import (
	"slices"

	"example.com/millrace/internal/rpc/batchsize"
	"example.com/millrace/internal/rpc/wire"
)

// A mergeQueue holds the unwritten calls, and merges those of a single event into
// batches. It knows nothing of connections. Client.mu guards it.
type mergeQueue struct {
	calls []*call
	limit *batchsize.Limit // on the calls in a merged batch
	// openBatches is the number of workers that are giving callers a moment to queue
	// their next events, and will then take them as a batch.
	openBatches int
}

func (q *mergeQueue) len() int    { return len(q.calls) }
func (q *mergeQueue) add(c *call) { q.calls = append(q.calls, c) }

// remove reports whether c was in the queue.
func (q *mergeQueue) remove(c *call) bool {
	i := slices.Index(q.calls, c)
	if i >= 0 {
		q.calls = slices.Delete(q.calls, i, i+1)
	}
	return i >= 0
}

// take moves the first call to dst. If that is a single event, the other single
// events that fit go with it.
func (q *mergeQueue) take(dst []*call) []*call {
	if first := q.calls[0]; first.method != wire.Append {
		q.remove(first)
		return append(dst, first)
	}
	size := 0
	q.calls = slices.DeleteFunc(q.calls, func(c *call) bool {
		fits := len(dst) == 0 ||
			(c.method == wire.Append && len(dst) < q.limit.Size() && size+len(c.encoded()) <= MaxCallBytes)
		if fits {
			dst, size = append(dst, c), size+len(c.encoded())
		}
		return fits
	})
	return dst
}

// stored records that n calls were stored together, and reports whether it has opened
// a batch, which closeBatch must end. Callers whose events were merged tend to come
// straight back, and unless a full batch is waiting, it pays to merge them again.
func (q *mergeQueue) stored(n int) (opened bool) {
	q.limit.Stored()
	if n == 1 || len(q.calls) >= q.limit.Size() {
		return false
	}
	q.openBatches++
	return true
}

func (q *mergeQueue) closeBatch() { q.openBatches-- }

// shouldJoin reports whether an open batch has space for c. Joining it is cheaper
// than sending c alone on an idle connection.
func (q *mergeQueue) shouldJoin(c *call) bool {
	return c.method == wire.Append && len(q.calls) < q.openBatches*q.limit.Size()
}

func (q *mergeQueue) failAll(err error) {
	finish(q.calls, err)
	q.calls = nil
}

// failMovable ends with [ErrMoved] the calls that another agent can take.
func (q *mergeQueue) failMovable() {
	q.calls = slices.DeleteFunc(q.calls, func(c *call) bool {
		movable := c.canMove != nil && c.canMove()
		if movable {
			c.finish(ErrMoved)
		}
		return movable
	})
}
