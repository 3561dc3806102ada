package bucketpath

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"
)

// RecordsDir is the name under which a sink keeps its own files, among those of events.
const RecordsDir = "_millrace"

// maxValue is HDFS's limit for a whole path. It only bounds a template's buffers: the
// caller checks the result against the limits of its file system.
const maxValue = 8000

var errValueTooLong = fmt.Errorf("a header in the path is longer than %d bytes", maxValue)

// Windows also separates names with a backslash, which can come only from the pattern.
const separators = `/\`

func isSeparator(c byte) bool { return c == '/' || c == '\\' }

var (
	// origin is a path's scheme or drive, and its server.
	origin = regexp.MustCompile(`^(?:[^/\\]*:)?[/\\]{2}[^/\\]*|^[^/\\]*:[^/\\]*`)
	parent = regexp.MustCompile(`[/\\]\.\.(?:[/\\]|$)`)
)

// checkConfinable rejects a pattern in which a header could not be confined to a directory.
func checkConfinable(pieces []piece) error {
	var sample strings.Builder
	firstHeader := -1
	for _, p := range pieces {
		if p.kind == literal {
			sample.WriteString(p.text)
			continue
		}
		if p.kind == header && firstHeader < 0 {
			firstHeader = sample.Len()
		}
		sample.WriteByte('x')
	}
	switch {
	case firstHeader < 0:
		return nil
	case firstHeader < len(origin.FindString(sample.String())):
		return errors.New("a header escape may be used in a directory name, but not in the path's scheme, drive or server")
	case parent.MatchString(sample.String()[firstHeader:]):
		return errors.New(`".." cannot follow a header, whose value could then move the path out of its directory`)
	}
	return nil
}

// mustEscape marks the ASCII characters that are escaped when a value goes into a name.
var mustEscape = func() (set [utf8.RuneSelf]bool) {
	chars := ":\\\x7f"
	if runtime.GOOS == "windows" {
		chars += `*?"<>|`
	}
	for c := range set {
		set[c] = c < ' ' || strings.ContainsRune(chars, rune(c))
	}
	return set
}()

func appendEscaped(dst []byte, value string) []byte {
	const hex = "0123456789ABCDEF"
	from := 0
	for i, r := range value {
		size := 1
		switch {
		case r < utf8.RuneSelf && mustEscape[r]:
		case r == utf8.RuneError && !strings.HasPrefix(value[i:], "\uFFFD"):
		case r >= utf8.RuneSelf && unicode.IsControl(r): // a terminal treats U+009B as ESC [
			size = utf8.RuneLen(r)
		default:
			continue
		}
		dst = append(dst, value[from:i]...)
		for from = i; from < i+size; from++ {
			dst = append(dst, '%', hex[value[from]>>4], hex[value[from]&15])
		}
	}
	return append(dst, value[from:]...)
}

// confine rewrites the path in out[start:], from the name in which its first
// header begins. It checks whole names, since harmless values can join with each
// other, or with the pattern's dots, to make a harmful one.
func (t *Template) confine(out []byte, start, firstHeader int) []byte {
	dir := start + bytes.LastIndexAny(out[start:start+firstHeader], separators) + 1
	t.scratch = append(t.scratch[:0], out[dir:]...)
	out = out[:dir]
	for rest := t.scratch; len(rest) > 0; {
		end := 0
		for end < len(rest) && !isSeparator(rest[end]) {
			end++
		}
		name, separator := rest[:end], rest[end:min(end+1, len(rest))]
		rest = rest[len(name)+len(separator):]
		if len(name) == 0 || string(name) == "." {
			continue
		}
		if isSpecial(name) {
			name = bytes.ReplaceAll(name, []byte("."), []byte("%2E"))
		}
		if string(name) == RecordsDir { // events there could be read as a list of open files or as dead letters
			name = []byte("%5F" + RecordsDir[1:])
		}
		out = append(append(out, name...), separator...)
	}
	return out
}

// isSpecial reports whether a file system gives name a meaning of its own.
// Windows ignores the dots and spaces that end a name, so ".. " is one.
func isSpecial(name []byte) bool {
	return name[0] == '.' && (string(name) == ".snapshot" || string(name) == ".reserved" || len(bytes.Trim(name, ". ")) == 0)
}
