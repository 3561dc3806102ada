// Package syslog makes events of messages in the formats of RFC 3164 and RFC
// 5424, with the headers and bodies that Flume gives them. A [Framer] finds the
// messages, and a [Parser] reads them. No input is refused: malformed text
// becomes an event with a status header.
package syslog

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

// A Part says whether some text is a whole message, or which piece of one.
type Part uint8

// The parts.
const (
	Whole Part = iota
	Start      // the first piece of a message that is over the limit or truncated
	Rest       // a later piece of a message that is over the limit
)

// A Message is the text of one event, without its framing.
type Message struct {
	Text []byte
	Part Part
	// Origin has further headers, which are copied to the event.
	Origin event.Headers
}

// MinLimit is the lowest limit on a piece. It is enough to tell an octet count
// from the start of a line.
const MinLimit = maxCountDigits + len(" <191>") - lookahead

const (
	maxCountDigits = 8
	// lookahead is how many bytes past the limit are needed to see whether a line
	// ends at the limit, or a character spans it.
	lookahead = utf8.UTFMax
)

// A Framer finds the messages of one stream. As in RFC 6587, each either ends
// with LF or NUL, or is preceded by an octet count.
type Framer struct {
	// Limit is the most bytes in a piece, and at least MinLimit.
	Limit int
	// Charset is nil for UTF-8. Pieces are cut between its characters.
	Charset encoding.Encoding

	counted   bool // the current message has a count, or the last one had
	remaining int  // bytes of that count still to come
	isSplit   bool // a piece of the current message has been returned
	scanned   int  // bytes of the unused text that hold no ending
}

// Split passes each message or piece in text to add. It returns the unused bytes, with
// which the next call must start. final means that the stream ends with text.
func (f *Framer) Split(text []byte, final bool, add func(Message)) (rest []byte) {
	for {
		m, used := f.next(text, final)
		if used == 0 {
			return text
		}
		text = text[used:]
		if len(m.Text) > 0 {
			add(m)
		}
	}
}

// next returns the first message or piece in text, and how many bytes it used. The message
// is empty if only framing was used, and used is 0 if more text is needed.
func (f *Framer) next(text []byte, final bool) (m Message, used int) {
	if len(text) == 0 {
		return Message{}, 0
	}
	if f.remaining > 0 {
		return f.nextCounted(text, final)
	}
	// Without a priority after it, a number more likely begins a plain line.
	if count, size := octetCount(text); size > 0 && !f.isSplit && (f.counted || hasPriority(text[size:])) {
		f.counted, f.remaining, f.scanned = true, count, 0
		return Message{}, size
	}
	return f.nextLine(text, final)
}

// IsMidMessage reports whether the current message is shorter than its count.
func (f *Framer) IsMidMessage() bool { return f.remaining > 0 }

func (f *Framer) nextCounted(text []byte, final bool) (m Message, used int) {
	window := text[:min(len(text), f.remaining, f.Limit+lookahead)]
	switch {
	case len(window) == f.remaining:
		m, used = f.take(trimEnding(window), len(window))
	case len(window) == f.Limit+lookahead:
		m, used = f.take(window, len(window))
	case final:
		m, used = f.take(window, len(window))
		m.Part = max(m.Part, Start)
	}
	f.remaining -= used
	return m, used
}

func (f *Framer) nextLine(text []byte, final bool) (m Message, used int) {
	window := text[:min(len(text), f.Limit+lookahead)]
	switch i := indexEnding(window[f.scanned:]); {
	case i >= 0:
		end := f.scanned + i + 1
		m, used = f.take(trimEnding(window[:end]), end)
	case final, len(window) == f.Limit+lookahead:
		m, used = f.take(window, len(window))
	default:
		f.scanned = len(window)
		return Message{}, 0
	}
	f.counted, f.scanned = f.counted && len(m.Text) == 0, 0
	return m, used
}

// take returns text, which is size bytes with its ending, or as much as fits.
func (f *Framer) take(text []byte, size int) (Message, int) {
	m := Message{Text: text}
	split := len(text) > f.Limit
	if split {
		size = f.boundary(text)
		m = Message{Text: text[:size], Part: Start}
	}
	if f.isSplit {
		m.Part = Rest
	}
	f.isSplit = split
	return m, size
}

// boundary returns the limit, or the start of the character that spans it.
func (f *Framer) boundary(text []byte) int {
	if f.Charset == nil {
		return lines.Fit(text, f.Limit)
	}
	// The decoder stops, with an error, before a character that is unfinished.
	_, whole, _ := f.Charset.NewDecoder().Transform(make([]byte, f.Limit*utf8.UTFMax), text[:f.Limit], false)
	return max(whole, 1)
}

// AppendDatagram appends the one message that a datagram holds, in pieces of up
// to limit bytes. A datagram needs no framing, but some senders add it.
func AppendDatagram(messages []Message, text []byte, limit int, origin event.Headers) []Message {
	if count, size := octetCount(text); size > 0 && hasPriority(text[size:]) &&
		(count == len(text[size:]) || count == len(trimEnding(text[size:]))) {
		text = text[size:]
	}
	f := Framer{Limit: limit}
	for text = bytes.Trim(text, "\r\n\x00"); len(text) > 0; {
		m, used := f.take(text, len(text))
		m.Origin = origin
		messages, text = append(messages, m), text[used:]
	}
	return messages
}

// octetCount reads a count and its space from the start of text, or returns zeros.
func octetCount(text []byte) (count, size int) {
	n := digits(text, maxCountDigits)
	if n == 0 || text[0] == '0' || at(text, n) != ' ' {
		return 0, 0
	}
	return number(text[:n]), n + 1
}

func hasPriority(text []byte) bool { return priorityOf(text, maxPriorityDigits) != nil }

// indexEnding returns the index of the first LF or NUL, or -1. It searches in
// steps, since most streams have only one of the two.
func indexEnding(text []byte) int {
	const step = 512
	for start := 0; start < len(text); start += step {
		part := text[start:min(start+step, len(text))]
		end := bytes.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if nul := bytes.IndexByte(part, 0); nul >= 0 {
			end = nul
		}
		if end >= 0 {
			return start + end
		}
	}
	return -1
}

func trimEnding(text []byte) []byte {
	text = bytes.TrimSuffix(text, []byte{0})
	if line, ok := bytes.CutSuffix(text, []byte{'\n'}); ok {
		return bytes.TrimSuffix(line, []byte{'\r'})
	}
	return text
}
