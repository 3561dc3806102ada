package lines

import (
	"io"
	"iter"
)

// All yields the lines of text that is already in memory, as slices of it with
// no spare capacity. It is for callers that cannot afford a [Reader] a stream.
func All(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		r := Reader{buf: text, limit: len(text), err: io.EOF}
		for {
			if line, err := r.Next(); err != nil || !yield(line.Text) {
				return
			}
		}
	}
}
