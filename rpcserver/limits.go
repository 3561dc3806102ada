package rpcserver

import (
	"cmp"
	"time"
)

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
}

func (l Limits) withDefaults() Limits {
	total := cmp.Or(l.TotalBytes, 256<<20)
	return Limits{
		CallBytes:        min(cmp.Or(l.CallBytes, 64<<20), total),
		CallEvents:       cmp.Or(l.CallEvents, 1_000_000),
		EventHeaders:     cmp.Or(l.EventHeaders, 4096),
		Connections:      cmp.Or(l.Connections, 10_000),
		TotalBytes:       total,
		HandshakeTimeout: cmp.Or(l.HandshakeTimeout, 10*time.Second),
		CallTimeout:      cmp.Or(l.CallTimeout, time.Minute),
	}
}

func (l Limits) valid() bool {
	return min(l.CallBytes, l.CallEvents, l.EventHeaders, l.Connections, l.TotalBytes) > 0 &&
		min(l.HandshakeTimeout, l.CallTimeout) > 0
}
