package config

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the most bytes that [Parse] reads.
const MaxFileSize = 4 << 20

// blanks are the white space of the format.
const blanks = " \t\f"

// A File is the content of a .properties file.
type File struct {
	Entries  []Entry // in the file's order, repeated keys included
	Warnings []Warning

	text string // for Locate
}

// An Entry is one key and its value, with escapes resolved.
type Entry struct {
	Key, Value string
	Line       int // where the entry starts, counting from 1

	// DroppedBackslash reports a backslash that escaped nothing and was lost,
	// as in \d+, which reads as d+.
	DroppedBackslash bool
	// UnescapedUnicode reports a character outside ASCII that is not written as
	// \uXXXX, and so reads as something else in ISO-8859-1.
	UnescapedUnicode bool
}

// Properties returns the file's settings. The last of a repeated key wins.
func (f *File) Properties() Properties {
	props := make(Properties, len(f.Entries))
	for _, e := range f.Entries {
		props[e.Key] = e.Value
	}
	return props
}

// ParseFile is like [Parse] for the file at path.
func ParseFile(path string) (*File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	defer func() { _ = f.Close() }()
	file, err := parse(f)
	if err != nil {
		return nil, fmt.Errorf("config: %s: %w", path, err)
	}
	return file, nil
}

// Parse reads the format of Java's Properties.load, up to [MaxFileSize].
//
// The text is UTF-8, or UTF-16 with a byte order mark. A comment may hold any
// bytes. A key or value that is not text, or has a malformed \u escape, is a
// [*SyntaxError]. A last line that holds only a backslash is skipped, where
// Java makes an empty key of it.
func Parse(r io.Reader) (*File, error) {
	file, err := parse(r)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	return file, nil
}

func parse(r io.Reader) (*File, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	file := &File{text: text}
	latest := make(map[string]Entry)
	for lines := (lineReader{rest: text}); ; {
		line, number := lines.next()
		if line == "" {
			return file, nil
		}
		e, err := parseEntry(line, number)
		if err != nil {
			return nil, err
		}
		e.UnescapedUnicode = utf8.RuneCountInString(line) < len(line)
		file.Entries = append(file.Entries, e)
		if e.DroppedBackslash {
			file.warn(e, `a lone backslash was dropped; write \\ to keep one`)
		}
		if old, ok := latest[e.Key]; ok && strings.TrimSpace(old.Value) != strings.TrimSpace(e.Value) {
			file.warn(e, fmt.Sprintf("line %d replaces a different value from line %d", e.Line, old.Line))
		}
		latest[e.Key] = e
	}
}

func (f *File) warn(e Entry, message string) {
	f.Warnings = append(f.Warnings, Warning{Key: e.Key, Message: message, Line: e.Line})
}

func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxFileSize {
		return "", fmt.Errorf("larger than the %d MiB limit for a properties file", MaxFileSize>>20)
	}
	// A UTF-8 decoder would replace bad bytes, which must be reported instead.
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

// A lineReader joins continued lines, and skips blank lines and comments.
type lineReader struct {
	rest   string
	number int
}

// next returns a logical line and the number of its first line, or "" at the
// end of the text.
func (r *lineReader) next() (line string, number int) {
	var joined strings.Builder
	for r.rest != "" {
		part := strings.TrimLeft(r.cut(), blanks)
		if joined.Len() == 0 {
			if part == "" || part[0] == '#' || part[0] == '!' {
				continue
			}
			number = r.number
		}
		backslashes := len(part) - len(strings.TrimRight(part, `\`))
		if backslashes%2 == 0 {
			joined.WriteString(part)
			break
		}
		joined.WriteString(part[:len(part)-1])
	}
	return joined.String(), number
}

// cut removes one line, which ends in LF, CR LF, CR or the end of the text.
func (r *lineReader) cut() string {
	r.number++
	end := strings.IndexAny(r.rest, "\r\n")
	if end < 0 {
		end = len(r.rest)
	}
	line := r.rest[:end]
	r.rest = strings.TrimPrefix(strings.TrimPrefix(r.rest[end:], "\r"), "\n")
	return line
}

func parseEntry(line string, number int) (Entry, error) {
	// UTF-16 without its mark is valid UTF-8, with a NUL beside each letter.
	if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
		return Entry{}, &SyntaxError{Line: number, Message: "not UTF-8 text; save the file as UTF-8"}
	}
	key, value := splitEntry(line)
	var u unescaper
	e := Entry{Key: u.unescape(key), Value: u.unescape(value), Line: number}
	if u.problem != "" {
		return Entry{}, &SyntaxError{Line: number, Message: u.problem}
	}
	e.DroppedBackslash = u.dropped
	return e, nil
}

// splitEntry cuts line at its first separator that is not escaped.
func splitEntry(line string) (key, value string) {
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case '\\':
			i++
		case '=', ':', ' ', '\t', '\f':
			value = strings.TrimLeft(line[i:], blanks)
			if value != "" && (value[0] == '=' || value[0] == ':') {
				value = strings.TrimLeft(value[1:], blanks)
			}
			return line[:i], value
		}
	}
	return line, ""
}
