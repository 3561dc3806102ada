package rpcserver

import (
	"cmp"
	"time"

	"example.com/millrace/internal/rpc/wire"
)

// DefaultBatchEvents is the default of [Limits.BatchEvents] where [Limits.BatchBytes] is
// set. It fills a long link.
const DefaultBatchEvents = 10_000

// flumeBatchEvents is Flume's batch size, which a handler can be assumed to take.
const flumeBatchEvents = 100

// Limits bound what senders can make a server hold. A zero field means its
// default. Sizes count inflated bytes and the slices decoded from them.
type Limits struct {
	// CallBytes is the size of one call. The default is 64 MiB.
	CallBytes int
	// CallEvents is the number of events in one call. The default is 1,000,000.
	CallEvents int
	// EventHeaders is the number of headers on one event. The default is 4,096.
	EventHeaders int
	// Connections is the number open at once. The default is 10,000.
	Connections int
	// TotalBytes is the size of all calls being read or handled. The default
	// is 256 MiB. A call that does not fit waits for memory, and while one waits,
	// calls that have nearly stopped arriving are disconnected. If those waiting
	// claim many times this size, the largest are refused.
	TotalBytes int
	// HandshakeTimeout is the time for a TLS handshake. With an [Authenticator] it is
	// also the time from connecting to being authenticated. The default is 10 s.
	HandshakeTimeout time.Duration
	// CallTimeout is the time for a call to arrive once it has begun, and for
	// its response to be sent. The handler's time is not limited. The default is 60 s.
	CallTimeout time.Duration
	// ConnectionAge is how long a connection may start calls. Its sender must then
	// connect again, so its certificate is checked and [Server.Authorize] is called again.
	// A call in flight is finished. The default is no limit.
	ConnectionAge time.Duration

	// BatchEvents and BatchBytes are the largest call that the server asks for. A
	// Millrace sender with a backlog and no batch-size of its own grows its batches up to
	// them. With neither set, it asks for 100 events, so batches do not grow. With one set,
	// the other is [DefaultBatchEvents] or 8 MiB. Both are lowered so that such a call takes
	// at most half of CallBytes. Larger calls are still accepted.
	BatchEvents, BatchBytes int
}

// batchSize returns the limit to state to senders.
func (l Limits) batchSize() wire.CallSize {
	size := wire.CallSize{Events: min(l.BatchEvents, l.CallEvents), Bytes: l.BatchBytes}
	return size.Min(wire.HalfOf(l.CallBytes))
}

func (l Limits) withDefaults() Limits {
	total := cmp.Or(l.TotalBytes, 256<<20)
	if l.BatchEvents == 0 && l.BatchBytes == 0 {
		l.BatchEvents = flumeBatchEvents
	}
	return Limits{
		CallBytes:        min(cmp.Or(l.CallBytes, 64<<20), total),
		CallEvents:       cmp.Or(l.CallEvents, 1_000_000),
		EventHeaders:     cmp.Or(l.EventHeaders, 4096),
		Connections:      cmp.Or(l.Connections, 10_000),
		TotalBytes:       total,
		HandshakeTimeout: cmp.Or(l.HandshakeTimeout, 10*time.Second),
		CallTimeout:      cmp.Or(l.CallTimeout, time.Minute),
		ConnectionAge:    l.ConnectionAge,
		BatchEvents:      cmp.Or(l.BatchEvents, DefaultBatchEvents),
		BatchBytes:       cmp.Or(l.BatchBytes, 8<<20),
	}
}

func (l Limits) valid() bool {
	return min(l.CallBytes, l.CallEvents, l.EventHeaders, l.Connections, l.TotalBytes, l.BatchEvents, l.BatchBytes) > 0 &&
		min(l.HandshakeTimeout, l.CallTimeout) > 0 && l.ConnectionAge >= 0
}
