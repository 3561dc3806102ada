// Package avro implements Flume's Avro RPC: Avro's handshake and calls, in the
// frames of its Netty transport rather than those of the Avro specification.
//
// Programs use it through packages rpcclient and rpcserver. It does no I/O.
package avro

import (
	"encoding/binary"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
)

// Codec is the protocol AvroSourceProtocol.
type Codec struct{}

var _ wire.Codec = Codec{}

// String returns "Avro".
func (Codec) String() string { return "Avro" }

// Framing returns Netty's framing.
func (Codec) Framing() wire.Framing { return wire.Netty }

// NewCaller returns the client's state for a new connection.
func (Codec) NewCaller() wire.Caller { return &caller{serverHash: flumeHash} }

// NewResponder returns the server's state for a new connection.
func (Codec) NewResponder() wire.Responder { return &responder{} }

// AppendEvents appends each event to dst as an AvroFlumeEvent record.
func (Codec) AppendEvents(dst []byte, events []event.Event) []byte {
	for i := range events {
		dst = AppendEvent(dst, &events[i])
	}
	return dst
}

// The symbols of the enum Status, in order.
var statusNames = [...]string{"OK", "FAILED", "UNKNOWN"}

const (
	statusOK     = 0
	statusFailed = 1
)

const frameHeaderSize = 12

// beginFrame starts a frame of one piece in dst, which it empties first.
func beginFrame(dst []byte, serial uint32) []byte {
	dst = binary.BigEndian.AppendUint32(dst[:0], serial)
	dst = binary.BigEndian.AppendUint32(dst, 1)
	return binary.BigEndian.AppendUint32(dst, 0)
}

// endFrame fills in the length of a frame that has more bytes after these.
func endFrame(frame []byte, more int) []byte {
	binary.BigEndian.PutUint32(frame[frameHeaderSize-4:], uint32(len(frame)-frameHeaderSize+more))
	return frame
}
