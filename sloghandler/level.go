package sloghandler

import (
	"bytes"
	"time"
)

// A level is the severity that a line states, as [LevelHeader] spells it, or "" for none.
type level string

// isFatal reports whether a logger may end the program after a line at l.
func (l level) isFatal() bool { return l == "DPANIC" || l == "PANIC" || l == "FATAL" }

// levelNamed knows the names of zap, zerolog and slog, in either letter case.
func levelNamed(name []byte) level {
	if n := len(name) - 2; n > 0 && (name[n] == '+' || name[n] == '-') && isDigit(name[n+1]) {
		name = name[:n] // as in slog's ERROR+4
	}
	var upper [len("WARNING")]byte
	if len(name) > len(upper) {
		return ""
	}
	for i, c := range name {
		if 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		upper[i] = c
	}
	switch string(upper[:len(name)]) {
	case "TRACE", "TRC":
		return "TRACE"
	case "DEBUG", "DBG":
		return "DEBUG"
	case "INFO", "INF":
		return "INFO"
	case "WARN", "WRN", "WARNING":
		return "WARN"
	case "ERROR", "ERR":
		return "ERROR"
	case "DPANIC":
		return "DPANIC"
	case "PANIC", "PNC":
		return "PANIC"
	case "FATAL", "FTL":
		return "FATAL"
	}
	return ""
}

// levelOf returns the level of a record in JSON or in a console format.
func levelOf(record []byte) level {
	if bytes.HasPrefix(record, []byte(`{"`)) {
		return jsonLevel(record)
	}
	l, _ := consoleLevel(record)
	return l
}

// jsonLevel reads the first member of an object that has a level's key and value.
// It skips nested objects, whose keys are the program's own.
func jsonLevel(text []byte) level {
	for depth := 0; len(text) > 0; {
		c := text[0]
		text = text[1:]
		switch c {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			var key []byte
			key, text = cutJSONString(text)
			if depth != 1 || !isLevelKey(key) || !bytes.HasPrefix(text, []byte(`:"`)) {
				continue
			}
			value, _ := cutJSONString(text[len(`:"`):])
			if l := levelNamed(value); l != "" {
				return l
			}
		}
	}
	return ""
}

func isLevelKey(key []byte) bool {
	switch string(key) {
	case "level", "L", "lvl", "severity", "log.level": // L is in zap's development preset
		return true
	}
	return false
}

// cutJSONString splits text, which follows an opening quote, at the closing one.
func cutJSONString(text []byte) (content, rest []byte) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[:i], text[i+1:]
		}
	}
	return nil, nil
}

// maxTimeWords is the length of the longest layout in package time, RFC1123.
const maxTimeWords = 6

// consoleLevel reads a level that follows nothing but a time, and reports whether
// there is a time. A name in lower case counts only before a tab, as zap writes it,
// so that "error reading file" has no level.
func consoleLevel(line []byte) (l level, hasTime bool) {
	for range maxTimeWords + 1 {
		end := bytes.IndexAny(line, " \t\r\n")
		if end < 0 {
			end = len(line)
		}
		word, rest := withoutColor(line[:end]), line[end:]
		if len(word) == 0 {
			break
		}
		if name, ok := bytes.CutPrefix(word, []byte("level=")); ok {
			return levelNamed(name), hasTime
		}
		if l := levelNamed(word); l != "" && (isUpper(word[1]) || bytes.HasPrefix(rest, []byte("\t"))) {
			return l, hasTime
		}
		if !mayBeInTime(word) {
			break
		}
		hasTime, line = true, bytes.TrimLeft(rest, " \t")
	}
	return "", false
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// mayBeInTime reports whether word can be part of a formatted time.
func mayBeInTime(word []byte) bool {
	word = bytes.Trim(bytes.TrimPrefix(word, []byte("time=")), `[]"+-,`)
	return len(word) > 0 && isDigit(word[0]) || timeWords[string(word)] || isLocalZone(word)
}

var timeWords = map[string]bool{
	"<nil>": true, // zerolog's console prints it for a record without a time
	"AM":    true, "PM": true, "UTC": true, "GMT": true,
	"Mon": true, "Tue": true, "Wed": true, "Thu": true, "Fri": true, "Sat": true, "Sun": true,
	"Jan": true, "Feb": true, "Mar": true, "Apr": true, "May": true, "Jun": true,
	"Jul": true, "Aug": true, "Sep": true, "Oct": true, "Nov": true, "Dec": true,
}

func isLocalZone(word []byte) bool {
	if len(word) < len("CET") || !isUpper(word[1]) {
		return false // without reading the clock
	}
	zone, _ := time.Now().Zone()
	return string(word) == zone
}

// withoutColor removes the terminal's escape sequences from the ends of word.
func withoutColor(word []byte) []byte {
	const escape = 0x1b
	for len(word) > 0 && word[0] == escape {
		_, word, _ = bytes.Cut(word, []byte("m"))
	}
	if end := bytes.IndexByte(word, escape); end >= 0 {
		return word[:end]
	}
	return word
}

// recordLength returns the length of the record that data starts with. That is one
// line, unless it has a level in a console format. Then the following whole lines,
// such as a stack trace, belong to it, up to one that starts in the same way.
func recordLength(data []byte) int {
	length := lineLength(data)
	if length == len(data) {
		return length
	}
	first, firstHasTime := consoleLevel(data[:length])
	if first == "" {
		return length
	}
	for line := range bytes.Lines(data[length:]) {
		if l, hasTime := consoleLevel(line); l != "" && hasTime == firstHasTime || line[len(line)-1] != '\n' {
			break
		}
		length += len(line)
	}
	return length
}

// lineLength returns the length of the first line of data, with its LF if it has one.
func lineLength(data []byte) int {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1
	}
	return len(data)
}
