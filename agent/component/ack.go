package component

import (
	"errors"
	"sync/atomic"
)

// ErrDiscarded means that a channel closed with events that it had not stored.
var ErrDiscarded = errors.New("a channel closed before the events were delivered or saved")

// An Ack is a request to be notified when a batch is safe, for a source that can read
// its events again. A batch is safe once each of its events is in one of these states:
// on disk or committed by a sink, in every required channel; dropped by an interceptor
// or the selector; or in the dead-letter file.
type Ack struct {
	// Done is called once: with nil when the batch is safe, or with [ErrDiscarded]
	// if it never will be, and must be read again. Batches finish in any order.
	//
	// It is called on any goroutine, perhaps before PutAcked returns or after the
	// source has closed. It must not block, nor call the [Output].
	Done func(error)
	// SkipDisk keeps memory channels from saving the batch, even at a stop. It is for
	// sources such as Kafka, whose data survives the loss of this machine, so that the
	// agent needs no durable disk.
	SkipDisk bool
}

// A Receipt counts the channels that hold a batch which is not yet safe. A channel
// needs it only if it does not store events durably in Put.
type Receipt struct {
	ack       Ack
	holders   atomic.Int64
	discarded atomic.Bool
}

// NewReceipt returns a receipt for ack, which the caller holds.
func NewReceipt(ack Ack) *Receipt {
	r := &Receipt{ack: ack}
	r.Hold()
	return r
}

// SkipDisk returns [Ack.SkipDisk].
func (r *Receipt) SkipDisk() bool { return r.ack.SkipDisk }

// Hold delays the acknowledgement until a matching Release or Discard.
func (r *Receipt) Hold() { r.holders.Add(1) }

// Release says that the holder's events are safe.
func (r *Receipt) Release() {
	left := r.holders.Add(-1)
	switch {
	case left > 0:
	case r.discarded.Load():
		r.ack.Done(ErrDiscarded)
	default:
		r.ack.Done(nil)
	}
}

// Discard says that the holder has dropped events that were not safe.
func (r *Receipt) Discard() {
	r.discarded.Store(true)
	r.Release()
}
