package spool

import "io"

// Blobs is the [Format] that makes one event of a whole file.
type Blobs struct {
	// MaxSize is the most bytes in an event. A larger file is split.
	MaxSize int64
}

func (Blobs) name() string { return "blob" }

func (b Blobs) open(f *content, from position) (nextFunc, error) {
	if f.size == 0 {
		return emptyFile(), nil
	}
	at := from.Offset
	if at < f.size {
		at -= at % b.MaxSize // a file that has grown is sent whole, since half a blob is no use
	}
	return func(r *record) error {
		if at >= f.size {
			return io.EOF
		}
		body := make([]byte, min(f.size-at, b.MaxSize))
		if _, err := f.ReadAt(body, at); err != nil {
			return err
		}
		*r = record{body: body, ownsBody: true, after: position{Offset: at + int64(len(body))}}
		if f.size > b.MaxSize {
			r.piece = int(at/b.MaxSize) + 1
		}
		at = r.after.Offset
		return nil
	}, nil
}
