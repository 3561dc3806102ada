package tail

import (
	"bytes"
	"encoding/binary"
	"os"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxPadding is the length of the longest byte order mark.
	maxPadding = 3
	// minHole is a run of zeros that no text encoding would produce.
	minHole = 8
)

// An encoding is the text encoding of a stream. Positions count its bytes, and records are in UTF-8.
type encoding string

const (
	utf8Text encoding = "" // or any other bytes, which are left as they are
	utf16LE  encoding = "UTF-16LE"
	utf16BE  encoding = "UTF-16BE"
)

// encode returns a character that takes one unit of UTF-16.
func (e encoding) encode(r rune) []byte {
	switch e {
	case utf16LE:
		return binary.LittleEndian.AppendUint16(nil, uint16(r))
	case utf16BE:
		return binary.BigEndian.AppendUint16(nil, uint16(r))
	default:
		return utf8.AppendRune(nil, r)
	}
}

func (e encoding) byteOrderMark() []byte { return e.encode('\uFEFF') }

func (e encoding) endsLine(text []byte) bool {
	lineFeed := e.encode('\n')
	return len(text)%len(lineFeed) == 0 && bytes.HasSuffix(text, lineFeed)
}

// sniffEncoding returns what the first bytes of some content say about it.
func sniffEncoding(head []byte) (byMark encoding, hasNUL bool) {
	for _, e := range []encoding{utf16LE, utf16BE} {
		if bytes.HasPrefix(head, e.byteOrderMark()) {
			byMark = e
		}
	}
	return byMark, bytes.IndexByte(head, 0) >= 0
}

// padding returns how many bytes at m are not text: a byte order mark, the second half
// of a unit, or the hole left by a writer that keeps its offset when its file is
// truncated. text starts m.span() bytes before m.
func (e encoding) padding(m mark, text []byte) int {
	unit := 1
	if e != utf8Text {
		unit = 2
	}
	if m.Pos == 0 && bytes.HasPrefix(text, e.byteOrderMark()) {
		return len(e.byteOrderMark())
	}
	if m.Pos%int64(unit) != 0 { // Flume ends a line at the byte LF
		return 1
	}
	zeros := len(text) - len(bytes.TrimLeft(text, "\x00"))
	if m.Piece > 0 || zeros < max(minHole, m.span()) {
		return 0
	}
	return (zeros - m.span()) / unit * unit
}

// decode returns text in UTF-8. Unless the content ends there, it leaves out an
// unfinished character. Each invalid unit becomes one U+FFFD, so that [encoding.length]
// can tell the position.
func (e encoding) decode(text []byte, ends bool) []byte {
	if e == utf8Text {
		return text
	}
	var order binary.ByteOrder = binary.LittleEndian
	if e == utf16BE {
		order = binary.BigEndian
	}
	units := make([]uint16, len(text)/2, len(text)/2+1)
	for i := range units {
		units[i] = order.Uint16(text[2*i:])
	}
	const surrogateMask, highSurrogate = 0xFC00, 0xD800
	switch last := len(units) - 1; {
	case ends && len(text)%2 == 1:
		units = append(units, utf8.RuneError)
	case !ends && last >= 0 && units[last]&surrogateMask == highSurrogate:
		units = units[:last]
	}
	return []byte(string(utf16.Decode(units)))
}

// length returns how many bytes decoded came from.
func (e encoding) length(decoded []byte) (n int) {
	if e == utf8Text {
		return len(decoded)
	}
	for _, r := range string(decoded) {
		n += 2 * utf16.RuneLen(r)
	}
	return n
}

// lineStart returns the offset after the last LF of f before end. After a failure to read
// it returns an earlier offset, so that no line is skipped.
func (t *Follower) lineStart(f *file, end int64) (start int64) {
	lineFeed := f.encoding.encode('\n')
	unit := len(lineFeed)
	end -= end % int64(unit)
	_ = t.withHandle(f, func(handle *os.File) error {
		buf := make([]byte, 4*sampleSize)
		for ; end > 0; end = start {
			start = max(0, end-int64(len(buf)))
			n, _ := handle.ReadAt(buf[:end-start], start)
			for n -= n % unit; n > 0; n -= unit {
				if bytes.HasSuffix(buf[:n], lineFeed) {
					start += int64(n)
					return nil
				}
			}
		}
		return nil
	})
	return start
}
