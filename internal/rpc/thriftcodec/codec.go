// Package thriftcodec implements Flume's Thrift RPC, in the compact and the
// binary encoding.
//
// The Thrift library and package thriftgen handle envelopes, statuses,
// exceptions and unknown fields. Events are encoded by hand, because generated
// code builds a map for each and allocates whatever count the wire claims.
package thriftcodec

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"

	"github.com/apache/thrift/lib/go/thrift"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
)

// Codec is the service ThriftSourceProtocol in one encoding.
type Codec struct{ compact bool }

// The two encodings.
var (
	Compact wire.Codec = Codec{compact: true}
	Binary  wire.Codec = Codec{}
)

func (c Codec) String() string {
	if c.compact {
		return "Thrift compact"
	}
	return "Thrift binary"
}

// Framing implements [wire.Codec].
func (Codec) Framing() wire.Framing { return wire.LengthPrefixed }

// NewCaller implements [wire.Codec].
func (c Codec) NewCaller() wire.Caller { return &caller{endpoint: c.newEndpoint()} }

// NewResponder implements [wire.Codec].
func (c Codec) NewResponder() wire.Responder { return &responder{endpoint: c.newEndpoint()} }

// AppendEvents implements [wire.Codec].
func (c Codec) AppendEvents(dst []byte, events []event.Event) []byte {
	for i := range events {
		if c.compact {
			dst = appendCompactEvent(dst, &events[i])
		} else {
			dst = appendBinaryEvent(dst, &events[i])
		}
	}
	return dst
}

// An endpoint runs the Thrift library over memory for one connection.
type endpoint struct {
	compact bool
	in, out *bytes.Buffer
	reader  thrift.TProtocol // of in
	skipper thrift.TProtocol // of in, for values that are not wanted
	writer  thrift.TProtocol // to out

	// The current call.
	method   wire.Method
	sequence int32
}

// inMemory is the context for the library, which never waits here.
var inMemory = context.Background()

const lengthSize = 4

func (c Codec) newEndpoint() endpoint {
	in, out := thrift.NewTMemoryBuffer(), thrift.NewTMemoryBuffer()
	e := endpoint{compact: c.compact, in: in.Buffer, out: out.Buffer, reader: c.protocol(in), writer: c.protocol(out)}
	e.skipper = &skipper{TProtocol: e.reader, compact: c.compact, in: e.in}
	return e
}

func (c Codec) protocol(transport thrift.TTransport) thrift.TProtocol {
	// The frame reader has applied our own limit on size.
	conf := &thrift.TConfiguration{MaxMessageSize: math.MaxInt32}
	if c.compact {
		return thrift.NewTCompactProtocolConf(transport, conf)
	}
	return thrift.NewTBinaryProtocolConf(transport, conf)
}

// readFrom points the library's reader at message, or at nothing if it is nil.
func (e *endpoint) readFrom(message []byte) { *e.in = *bytes.NewBuffer(message) }

// beginFrame starts a message of the current call in out, after space for its length.
func (e *endpoint) beginFrame(kind thrift.TMessageType) {
	e.out.Reset()
	e.out.Write(make([]byte, lengthSize))
	must(e.writer.WriteMessageBegin(inMemory, string(e.method), kind, e.sequence))
}

// endFrame fills in the length of a frame that has more bytes after those in
// out.
func (e *endpoint) endFrame(more int) []byte {
	frame := e.out.Bytes()
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-lengthSize+more))
	return frame
}

// must is for writes to memory, which cannot fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// malformed describes an error from the library's reader. It does not wrap
// it: running off the end of a message is not the end of the connection.
func malformed(err error) error {
	if err == nil {
		return nil
	}
	return wire.Malformedf("%s", wire.Quote(err.Error()))
}
