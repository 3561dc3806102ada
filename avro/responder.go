package avro

import (
	"example.com/millrace/internal/rpc/wire"
)

// A responder is the server's end of a connection.
type responder struct {
	matched  bool
	response []byte // begun by ReadCall, which knows the serial and the handshake
	complete bool   // whether ReadCall has also finished it
}

func (s *responder) ReadCall(frame wire.Frame, batch *wire.Batch) (bool, error) {
	s.response, s.complete = beginFrame(s.response, frame.Serial), false
	r := newReader(frame.Message)
	if !s.matched {
		m := r.handshakeRequest()
		s.response = appendHandshakeResponse(s.response, m)
		if m == matchNone {
			s.complete = true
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
	case "": // a ping, whose response is only the handshake
		s.complete = true
		return false, r.Err()
	default:
		s.response, s.complete = appendError(appendNotice(s.response, wire.Notice{}), "unknown method "+wire.Quote(name)), true
		return false, nil
	}
	err := r.Finish()
	return err == nil, err
}

// SkipCall needs only the serial. The handshake's result is the one that suits any client.
func (s *responder) SkipCall(head wire.Frame) bool {
	s.response, s.complete = beginFrame(s.response, head.Serial), false
	if !s.matched {
		s.response = appendHandshakeResponse(s.response, matchClient)
	}
	return true
}

// appendNotice appends the metadata of a response.
func appendNotice(dst []byte, notice wire.Notice) []byte {
	entries := notice.Entries()
	if len(entries) > 0 {
		dst = appendCount(dst, len(entries))
	}
	for _, entry := range entries {
		dst = appendBytes(appendBytes(dst, entry.Key), entry.Value)
	}
	return append(dst, endOfBlocks)
}

func (s *responder) Response(outcome error, notice wire.Notice) []byte {
	limit := wire.AsLimit(outcome)
	switch {
	case s.complete:
	case outcome == nil:
		s.response = appendStatus(appendNotice(s.response, notice), statusOK)
	case limit != nil:
		s.response = appendError(appendNotice(s.response, notice), limit.Error())
	default:
		s.response = appendStatus(appendNotice(s.response, notice), statusFailed)
	}
	return endFrame(s.response, 0)
}

// appendStatus appends false for "error", and the status.
func appendStatus(dst []byte, status int) []byte {
	return appendCount(append(dst, 0), status)
}

// appendError appends true for "error", and the text as branch 0 of the
// union of errors.
func appendError(dst []byte, text string) []byte {
	return appendBytes(append(dst, 1, 0), text)
}
