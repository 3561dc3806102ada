// Package rpcserver receives events from Flume clients and sinks.
//
// A [Server] offers AvroSourceProtocol (plain or deflate) and
// ThriftSourceProtocol (compact or binary) on one port, and tells them apart
// by their first bytes. Give it a [Handler] and call [Server.Serve]. A sender
// gets OK only after the handler has returned nil, and gets FAILED at
// once if the handler fails or panics. A Millrace sender is also told why, if the
// handler returns [ErrBusy], [ErrNeverFits] or [ErrForbidden].
package rpcserver

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"example.com/millrace/event"
)

// A Handler stores the events of each call.
type Handler interface {
	// HandleEvents returns nil once all of the events are stored. An error
	// tells the sender that none is. The handler owns the events and may keep
	// them, unless [Server.ReuseEvents] is set. A client's probe is a call with
	// no events.
	//
	// Calls on one connection are handled in order, and those on different
	// connections concurrently. ctx ends when the server closes the connection.
	HandleEvents(ctx context.Context, events []event.Event) error
}

// HandlerFunc makes a [Handler] of a function.
type HandlerFunc func(context.Context, []event.Event) error

// HandleEvents calls f.
func (f HandlerFunc) HandleEvents(ctx context.Context, events []event.Event) error {
	return f(ctx, events)
}

// ErrAbort makes the server close the connection without a response. The
// sender cannot tell whether its events were stored.
var ErrAbort = errors.New("rpcserver: abort the connection")

// A Peer describes the connection that a call came on.
type Peer struct {
	Addr net.Addr
	// Protocol is "Avro", "Thrift compact" or "Thrift binary".
	Protocol string
	Deflate  bool
	// TLS is nil on a plain connection.
	TLS *tls.ConnectionState
	// Identity is the name that [Server.Authenticator] found, such as a Kerberos principal.
	Identity string
}

type peerKey struct{}

// PeerFromContext returns the sender of the call, given a handler's context.
func PeerFromContext(ctx context.Context) (Peer, bool) {
	peer, ok := ctx.Value(peerKey{}).(Peer)
	return peer, ok
}
