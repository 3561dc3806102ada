package thriftcodec

import (
	"github.com/apache/thrift/lib/go/thrift"

	"example.com/millrace/internal/rpc/wire"
)

// noticeField is a map<string,string> at the end of a result or an exception. Its number
// is far from any that Flume or Thrift uses, and their code skips it.
const noticeField = 19794

// endResponse ends a frame whose struct is written, after adding the notice to that struct.
func (s *responder) endResponse(notice wire.Notice) []byte {
	entries := notice.Entries()
	if len(entries) == 0 {
		return s.endFrame(0)
	}
	s.out.Truncate(s.out.Len() - len(endOfStruct))
	w := s.writer
	must(w.WriteStructBegin(inMemory, "")) // writes nothing
	must(w.WriteFieldBegin(inMemory, "notice", thrift.MAP, noticeField))
	must(w.WriteMapBegin(inMemory, thrift.STRING, thrift.STRING, len(entries)))
	for _, entry := range entries {
		must(w.WriteString(inMemory, entry.Key))
		must(w.WriteString(inMemory, entry.Value))
	}
	must(w.WriteFieldStop(inMemory))
	must(w.WriteStructEnd(inMemory))
	return s.endFrame(0)
}

// readNotice looks for the notice in the struct of a response. The library reads the rest
// of it, and reports what is malformed.
func (c *caller) readNotice() (notice wire.Notice) {
	fields := c.in.Bytes()
	d := decoder{Cursor: wire.NewCursor(fields), compact: c.compact, library: &c.endpoint}
	for kind, id := d.field(0); kind != thrift.STOP; kind, id = d.field(id) {
		if id != noticeField || kind != thrift.MAP {
			d.skip(kind)
			continue
		}
		for range d.mapSize() {
			key := d.Value(d.lengths())
			notice.Set(key, d.Value(d.lengths()))
		}
	}
	c.readFrom(fields)
	return notice
}
