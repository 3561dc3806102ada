package thriftcodec

import (
	"github.com/apache/thrift/lib/go/thrift"

	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/thriftgen"
)

// A result is the reply to either method: they have the same shape.
type result = thriftgen.ThriftSourceProtocolAppendResult

var (
	replyOK     = &result{Success: thriftgen.StatusPtr(thriftgen.Status_OK)}
	replyFailed = &result{Success: thriftgen.StatusPtr(thriftgen.Status_FAILED)}
)

// reply returns the frame of a response with a status.
func (e *endpoint) reply(name string, sequence int32, status *result) []byte {
	e.beginFrame(name, thrift.REPLY, sequence)
	must(status.Write(inMemory, e.writer))
	return e.endFrame(0)
}

// A responder is the server's end of a connection.
type responder struct {
	endpoint
	method   wire.Method
	sequence int32
}

// maxEnvelopeSize bounds the name of a method, which the response repeats.
const maxEnvelopeSize = 1 << 10

func (s *responder) ReadCall(frame wire.Frame, batch *wire.Batch) (bool, error) {
	defer s.readFrom(nil) // an idle connection must not keep the message alive

	envelope := frame.Message[:min(len(frame.Message), maxEnvelopeSize)]
	s.readFrom(envelope)
	name, kind, sequence, err := s.reader.ReadMessageBegin(inMemory)
	if err != nil {
		return false, malformed(err)
	}
	if kind != thrift.CALL {
		return false, wire.Malformedf("a message of type %d is not a call", kind)
	}
	s.method, s.sequence = wire.Method(name), sequence
	if !s.knowsMethod() {
		return false, nil
	}
	arguments := frame.Message[len(envelope)-s.in.Len():]
	d := decoder{Cursor: wire.NewCursor(arguments), compact: s.compact, library: &s.endpoint, batch: batch}
	err = d.arguments(s.method)
	return err == nil, err
}

func (s *responder) Response(outcome error) []byte {
	limit := wire.AsLimit(outcome)
	switch {
	case !s.knowsMethod():
		return s.exception(thrift.UNKNOWN_METHOD, "unknown method "+wire.Quote(string(s.method)))
	case outcome == nil:
		return s.reply(string(s.method), s.sequence, replyOK)
	case limit != nil:
		return s.exception(thrift.PROTOCOL_ERROR, limit.Error())
	default:
		return s.reply(string(s.method), s.sequence, replyFailed)
	}
}

func (s *responder) knowsMethod() bool {
	return s.method == wire.Append || s.method == wire.AppendBatch
}

func (s *responder) exception(code int32, text string) []byte {
	s.beginFrame(string(s.method), thrift.EXCEPTION, s.sequence)
	must(thrift.NewTApplicationException(code, text).Write(inMemory, s.writer))
	return s.endFrame(0)
}
