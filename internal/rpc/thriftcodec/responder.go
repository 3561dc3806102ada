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

// beginReply writes a response with a status, all but its length.
func (e *endpoint) beginReply(status *result) {
	e.beginFrame(thrift.REPLY)
	must(status.Write(inMemory, e.writer))
}

// A responder is the server's end of a connection.
type responder struct{ endpoint }

// maxEnvelopeSize bounds the name of a method, which the response repeats.
const maxEnvelopeSize = 1 << 10

// readEnvelope reads the start of a call, and returns the rest.
func (s *responder) readEnvelope(message []byte) (arguments []byte, err error) {
	envelope := message[:min(len(message), maxEnvelopeSize)]
	s.readFrom(envelope)
	name, kind, sequence, err := s.reader.ReadMessageBegin(inMemory)
	if err != nil {
		return nil, malformed(err)
	}
	if kind != thrift.CALL {
		return nil, wire.Malformedf("a message of type %d is not a call", kind)
	}
	s.method, s.sequence = wire.Method(name), sequence
	return message[len(envelope)-s.in.Len():], nil
}

func (s *responder) SkipCall(head wire.Frame) bool {
	defer s.readFrom(nil)
	_, err := s.readEnvelope(head.Message)
	return err == nil
}

func (s *responder) ReadCall(frame wire.Frame, batch *wire.Batch) (bool, error) {
	defer s.readFrom(nil) // an idle connection must not keep the message alive

	arguments, err := s.readEnvelope(frame.Message)
	if err != nil || !s.knowsMethod() {
		return false, err
	}
	d := decoder{Cursor: wire.NewCursor(arguments), compact: s.compact, library: &s.endpoint, batch: batch}
	err = d.arguments(s.method)
	return err == nil, err
}

func (s *responder) Response(outcome error, notice wire.Notice) []byte {
	limit := wire.AsLimit(outcome)
	switch {
	case !s.knowsMethod():
		s.beginException(thrift.UNKNOWN_METHOD, "unknown method "+wire.Quote(string(s.method)))
	case outcome == nil:
		s.beginReply(replyOK)
	case limit != nil:
		s.beginException(thrift.PROTOCOL_ERROR, limit.Error())
	default:
		s.beginReply(replyFailed)
	}
	return s.endResponse(notice)
}

func (s *responder) knowsMethod() bool {
	return s.method == wire.Append || s.method == wire.AppendBatch
}

func (s *responder) beginException(code int32, text string) {
	s.beginFrame(thrift.EXCEPTION)
	must(thrift.NewTApplicationException(code, text).Write(inMemory, s.writer))
}
