package lines

import "io"

// Window returns a reader of a part of a stream that is already in memory. Its
// lines are slices of text. Unless the stream ends there, an unfinished last
// line is kept back, and [Reader.Next] ends with [io.ErrUnexpectedEOF].
func Window(text []byte, limit int, ends bool) *Reader {
	r := &Reader{buf: text, limit: limit, err: io.ErrUnexpectedEOF}
	if ends {
		r.err = io.EOF
	}
	return r
}
