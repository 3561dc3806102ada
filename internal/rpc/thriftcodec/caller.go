package thriftcodec

import (
	"bytes"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"

	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/thriftgen"
)

// A caller is the client's end of a connection.
type caller struct{ endpoint }

var argumentsTail = []byte{thrift.STOP}

func (c *caller) Envelope(method wire.Method, count, size int) (head, tail []byte) {
	c.method = method
	c.sequence++
	c.beginFrame(thrift.CALL)
	if method == wire.Append {
		must(c.writer.WriteStructBegin(inMemory, "append_args"))
		must(c.writer.WriteFieldBegin(inMemory, "event", thrift.STRUCT, argumentField))
	} else {
		must(c.writer.WriteStructBegin(inMemory, "appendBatch_args"))
		must(c.writer.WriteFieldBegin(inMemory, "events", thrift.LIST, argumentField))
		must(c.writer.WriteListBegin(inMemory, thrift.STRUCT, count))
	}
	must(c.writer.WriteStructEnd(inMemory)) // writes nothing, but restores the writer's state
	return c.endFrame(size + len(argumentsTail)), argumentsTail
}

func (c *caller) ReadResponse(frame wire.Frame) (notice wire.Notice, err error) {
	// Decoding allocates, whereas encoding the usual response to compare does not.
	c.beginReply(replyOK)
	if bytes.Equal(frame.Message, c.out.Bytes()[lengthSize:]) {
		return notice, nil
	}
	c.readFrom(frame.Message)
	name, kind, sequence, err := c.reader.ReadMessageBegin(inMemory)
	switch {
	case err != nil:
		return notice, malformed(err)
	case sequence != c.sequence || name != string(c.method):
		return notice, wire.Malformedf("got the response to call %d, %s, while waiting for call %d, %q", sequence, wire.Quote(name), c.sequence, c.method)
	case kind == thrift.EXCEPTION:
		notice = c.readNotice()
		return notice, c.readException(notice)
	case kind == thrift.REPLY:
		notice = c.readNotice()
		return notice, c.readStatus(notice)
	default:
		return notice, wire.Malformedf("a message of type %d is not a response", kind)
	}
}

func (c *caller) readException(notice wire.Notice) error {
	exception := thrift.NewTApplicationException(thrift.UNKNOWN_APPLICATION_EXCEPTION, "")
	if err := exception.Read(inMemory, c.reader); err != nil {
		return malformed(err)
	}
	return &wire.RejectedError{Status: wire.Quote(exception.Error()), Notice: notice}
}

func (c *caller) readStatus(notice wire.Notice) error {
	var result result
	if err := result.Read(inMemory, c.reader); err != nil {
		return malformed(err)
	}
	switch status := result.GetSuccess(); {
	case !result.IsSetSuccess():
		return wire.Malformedf("the response has no status")
	case status == thriftgen.Status_OK:
		return nil
	case status < thriftgen.Status_OK || status > thriftgen.Status_UNKNOWN:
		return &wire.RejectedError{Status: fmt.Sprintf("status %d", status), Notice: notice}
	default:
		return &wire.RejectedError{Status: status.String(), Notice: notice}
	}
}
