package syslog

import (
	"bytes"
	"net/netip"
)

const (
	maxPriorityDigits = 3
	// Flume's multiport source takes longer priorities than the RFCs allow.
	maxMultiportDigits = 5
)

// fields are the parts of a message as they are written. Each may be empty.
type fields struct {
	priority, version, time, host, body []byte

	stamp timestampFields // parsed from time
}

// readClassic fills f from text, which follows the priority, if it has a format that
// Flume's syslogtcp and syslogudp accept. It also accepts some hosts that they do not.
func (f *fields) readClassic(text []byte) bool {
	// A first digit is either the version or the start of the year.
	for n := digits(text, 1); n >= 0; n-- {
		f.version = text[:n]
		rest := text[n:]
		if isSpace(at(rest, 0)) {
			rest = rest[1:]
		}
		rest = f.readTime(rest)
		if rest == nil {
			continue
		}
		size := hostSize(rest)
		if at(rest, 0) == '-' && f.stamp.kind != bsdTimestamp {
			size = 1
		}
		if !isSpace(at(rest, size)) {
			size = f.otherHostSize(rest)
		}
		if size > 0 {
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
	text = f.readTime(text)
	if text == nil || f.stamp.kind == isoTimestamp && !f.stamp.zoned {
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

// otherHostSize finds a host that Flume's pattern does not match, or returns 0.
// RFC 5424 allows any word. In RFC 3164 a word with other characters is more likely
// the tag of a message with no host, unless it is an IPv6 address.
func (f *fields) otherHostSize(text []byte) int {
	word, _, hasSpace := bytes.Cut(text, []byte{' '})
	if !hasSpace {
		return 0
	}
	if string(f.version) == "1" && f.stamp.kind != bsdTimestamp {
		return len(word)
	}
	if _, err := netip.ParseAddr(string(bytes.Trim(word, "[]"))); err != nil {
		return 0
	}
	return len(word)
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
