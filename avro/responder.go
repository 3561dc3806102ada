package avro

import (
	"example.com/millrace/internal/rpc/wire"
)

// A responder is the server's end of a connection.
type responder struct {
	matched bool
	answer  []byte // begun by ReadCall, which knows the serial and the handshake
	settled bool   // whether ReadCall has also finished it
}

func (s *responder) ReadCall(frame wire.Frame, batch *wire.Batch) (bool, error) {
	s.answer, s.settled = beginFrame(s.answer, frame.Serial), false
	r := newReader(frame.Message)
	if !s.matched {
		m := r.handshakeRequest()
		s.answer = appendHandshakeResponse(s.answer, m)
		if m == matchNone {
			s.settled = true
			return false, r.Err()
		}
		s.matched = true
	}
	r.skipMetadata()
	switch name := r.bytes(); wire.Method(name) {
	case wire.Append:
		r.events(batch, 1)
	case wire.AppendBatch:
		r.eventArray(batch)
	case "": // a ping, which the handshake alone answers
		s.settled = true
		return false, r.Err()
	default:
		s.answer, s.settled = appendError(s.answer, "no message is named "+wire.Quote(name)), true
		return false, nil
	}
	err := r.Finish()
	return err == nil, err
}

func (s *responder) Answer(outcome error) []byte {
	limit := wire.AsLimit(outcome)
	switch {
	case s.settled:
	case outcome == nil:
		s.answer = appendStatus(s.answer, statusOK)
	case limit != nil:
		s.answer = appendError(s.answer, limit.Error())
	default:
		s.answer = appendStatus(s.answer, statusFailed)
	}
	return endFrame(s.answer, 0)
}

// appendStatus appends no metadata, false for "error", and the status.
func appendStatus(dst []byte, status int) []byte {
	return appendCount(append(dst, endOfBlocks, 0), status)
}

// appendError appends no metadata, true for "error", and the text as branch 0
// of the union of errors.
func appendError(dst []byte, text string) []byte {
	return appendBytes(append(dst, endOfBlocks, 1, 0), text)
}
