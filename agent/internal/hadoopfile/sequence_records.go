package hadoopfile

import (
	"encoding/binary"

	"example.com/millrace/event"
)

// syncInterval is Hadoop's distance between markers, at which jobs split a file.
const syncInterval = 100 << 10

// A recordEncoder writes a SequenceFile without compression.
type recordEncoder struct {
	sequence
	sinceSync int
	head      [8 + keySize + 5]byte // the record's and key's lengths, the key, the body's length
}

func (r *recordEncoder) Encode(e *event.Event) error {
	if err := checkSize(e); err != nil {
		return err
	}
	head := r.appendBodyLength(appendKey(r.head[:8], e), e)
	binary.BigEndian.PutUint32(head, uint32(len(head)-8+len(e.Body)))
	binary.BigEndian.PutUint32(head[4:], keySize)
	if _, err := r.w.Write(head); err != nil {
		return err
	}
	if _, err := r.w.Write(e.Body); err != nil {
		return err
	}
	r.sinceSync += len(head) + len(e.Body)
	if r.sinceSync < syncInterval {
		return nil
	}
	return r.Flush()
}

// Flush writes a marker, unless no record follows the last.
func (r *recordEncoder) Flush() error {
	if r.sinceSync == 0 {
		return nil
	}
	r.sinceSync = 0
	_, err := r.w.Write(r.sync[:])
	return err
}
