package flumechannel

import (
	"fmt"
	"os"
	"slices"
)

const windowSize = 64 << 10

// A window reads a log at any offset, and is quick when the offsets rise. It opens the
// file when it is first read, and again after a close.
type window struct {
	*log
	file  *os.File // nil while closed
	start int64
	data  []byte
}

// at returns n bytes, or fewer at the end of the records. They are valid until
// the next call.
func (w *window) at(offset, n int64) (_ []byte, err error) {
	n = min(n, w.end-offset)
	if n <= 0 {
		return nil, nil
	}
	if w.file == nil {
		if w.file, err = os.Open(w.path); err != nil {
			return nil, err
		}
	}
	if offset < w.start || offset+n > w.start+int64(len(w.data)) {
		size := int(max(n, min(windowSize, w.end-offset)))
		if cap(w.data) > windowSize {
			w.data = nil // a huge event must not keep its memory
		}
		w.start, w.data = offset, slices.Grow(w.data[:0], size)[:size]
		if _, err := w.file.ReadAt(w.data, offset); err != nil {
			w.data = nil
			return nil, fmt.Errorf("reading %s at offset %d: %w", w.path, offset, err)
		}
	}
	return w.data[offset-w.start:][:n], nil
}

// recordAt parses the record at offset, which may reach past the log's end.
func (w *window) recordAt(offset int64) (r record, ok bool, err error) {
	head, err := w.at(offset, headSize)
	r, ok = parseRecord(head)
	if r.kind == kindPut {
		r.target = pointerTo(w.id, offset)
	}
	return r, ok, err
}

func (w *window) close() {
	if w.file != nil {
		_ = w.file.Close() // it was only read
	}
	w.file, w.data = nil, nil
}
