package syslog

import "bytes"

const (
	maxPriorityDigits = 3
	// Flume's multiport source takes longer priorities than the RFCs allow.
	maxMultiportDigits = 5
)

// fields are the parts of a message as they are written. Each may be empty.
type fields struct {
	priority, version, time, host, body []byte

	stamp stamp // time, as far as it is understood
}

// readClassic fills f from text, which follows the priority, if it has a shape
// that Flume's syslogtcp and syslogudp know.
func (f *fields) readClassic(text []byte) bool {
	// A first digit is either the version or the start of the year.
	for n := digits(text, 1); n >= 0; n-- {
		f.version = text[:n]
		rest := text[n:]
		if isSpace(at(rest, 0)) {
			rest = rest[1:]
		}
		if rest = f.readTime(rest); rest == nil || f.stamp.fractionDigits > 6 {
			continue
		}
		size := hostSize(rest)
		if at(rest, 0) == '-' && f.stamp.kind != bsdStamp {
			size = 1
		}
		if size > 0 && isSpace(at(rest, size)) {
			f.host, f.body = rest[:size], rest[size+1:]
			return true
		}
	}
	return false
}

// readMultiport is like readClassic, for Flume's multiport_syslogtcp.
func (f *fields) readMultiport(text []byte) (ok bool) {
	if bytes.HasPrefix(text, []byte("1 ")) {
		f.version, text = text[:1], text[2:]
	}
	if text = f.readTime(text); text == nil || !f.stamp.isExact() {
		return false
	}
	f.host, f.body, ok = bytes.Cut(text, []byte{' '})
	return ok
}

// readTime returns what follows the time and a space, or nil if there is none.
func (f *fields) readTime(text []byte) []byte {
	size := f.stamp.read(text)
	if size == 0 || !isSpace(at(text, size)) {
		return nil
	}
	f.time = text[:size]
	return text[size+1:]
}

// priorityOf returns the digits of the <13> that text begins with, or nil.
func priorityOf(text []byte, maxDigits int) []byte {
	if at(text, 0) != '<' {
		return nil
	}
	n := digits(text[1:], maxDigits)
	if n == 0 || at(text, n+1) != '>' {
		return nil
	}
	return text[1 : n+1]
}

func hostSize(text []byte) int {
	for i, c := range text {
		isWord := isDigit(c) || isLower(c) || isUpper(c) || c == '_'
		if !isWord && (i == 0 || c != '.' && c != '@' && c != '-') {
			return i
		}
	}
	return len(text)
}

// at returns text[i], or 0 beyond the end.
func at(text []byte, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return 0
}

// digits counts the digits that text begins with, up to limit.
func digits(text []byte, limit int) (n int) {
	for n < limit && isDigit(at(text, n)) {
		n++
	}
	return n
}

func number(decimal []byte) (n int) {
	for _, c := range decimal {
		n = n*10 + int(c-'0')
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
