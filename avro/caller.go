package avro

import "example.com/millrace/internal/rpc/wire"

// A caller is the client's end of a connection. Its calls carry a handshake
// until one has matched.
type caller struct {
	serial     uint32
	matched    bool
	serverHash hash // a guess, until the server gives its own
	head       []byte
}

var arrayTail = []byte{endOfBlocks}

func (c *caller) Envelope(method wire.Method, count, size int) (head, tail []byte) {
	c.serial++
	head = beginFrame(c.head, c.serial)
	if !c.matched {
		head = appendHandshakeRequest(head, c.serverHash)
	}
	head = append(head, endOfBlocks) // no metadata
	head = appendBytes(head, method)
	if method == wire.AppendBatch {
		if count > 0 {
			head = appendCount(head, count)
		}
		tail = arrayTail
	}
	c.head = head
	return endFrame(head, size+len(tail)), tail
}

func (c *caller) ReadResponse(frame wire.Frame) (notice wire.Notice, err error) {
	if frame.Serial != c.serial {
		return notice, wire.Malformedf("got the response to call %d while waiting for call %d", frame.Serial, c.serial)
	}
	r := newReader(frame.Message)
	if !c.matched {
		m := r.handshakeResponse(&c.serverHash)
		if m == matchNone && r.Err() == nil {
			return notice, wire.ErrRepeat
		}
		c.matched = true
	}
	r.metadata(notice.Set)
	var rejection error
	switch isError := r.Byte(); isError {
	case 0:
		if status := r.index(len(statusNames)); status != statusOK {
			rejection = &wire.RejectedError{Status: statusNames[status], Notice: notice}
		}
	case 1:
		r.index(1) // the protocol declares no errors, so a string is the only branch
		rejection = &wire.RejectedError{Status: wire.Quote(r.bytes()), Notice: notice}
	default:
		r.Fail(wire.Malformedf("invalid boolean %d", isError))
	}
	if err := r.Finish(); err != nil {
		return notice, err
	}
	return notice, rejection
}
