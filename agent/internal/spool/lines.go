package spool

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/millrace/agent/internal/lines"
)

// A DecodePolicy says what happens to bytes that are invalid in a file's character set.
type DecodePolicy string

// The policies. If none is set, UTF-8 is not checked, and other input uses Replace.
const (
	Fail    DecodePolicy = "FAIL"
	Replace DecodePolicy = "REPLACE"
	Ignore  DecodePolicy = "IGNORE"
)

// Lines is the [Format] that makes an event of each line.
type Lines struct {
	// MaxSize is the most bytes of UTF-8 in an event, and MaxLength, unless it is
	// 0, the most characters. A longer line is split.
	MaxSize, MaxLength int
	// Input and Output are the character sets of files and of bodies, or nil for
	// UTF-8. A byte order mark overrides Input.
	Input, Output encoding.Encoding
	Policy        DecodePolicy
}

func (l Lines) name() string {
	if l.Input == nil {
		return "line"
	}
	return fmt.Sprint("line ", l.Input)
}

// The lowest first bytes of the byte order marks.
const (
	utf8Mark  = 0xef
	utf16Mark = 0xfe
)

func (l Lines) open(f *content, from position) (nextFunc, error) {
	if f.size == 0 {
		return emptyFile(), nil
	}
	r := &lineReader{Lines: l, file: f, start: from.Offset, pieces: from.Pieces}
	if l.Output != nil {
		r.encoder = l.Output.NewEncoder()
	}
	text := f.from(from.Offset)
	if l.Input != nil || f.head[0] >= utf8Mark {
		// A decoder has state, so it must run from the beginning. Only Flume's tracker
		// gives an offset into such a file.
		sent, err := io.Copy(io.Discard, l.decode(io.LimitReader(f.from(0), from.Offset)))
		if err != nil {
			return nil, err
		}
		text, r.start = l.decode(f.from(0)), sent+from.Skip
		if _, err := io.CopyN(io.Discard, text, r.start); err != nil {
			return nil, err
		}
		r.decoded, r.converted = true, l.Input != nil || f.head[0] >= utf16Mark
	}
	r.at = r.start
	if !r.decoded && f.size == int64(len(f.head)) {
		// With many small files, a buffer for each would be most of the work.
		r.reader = lines.Window(f.head[min(r.start, f.size):], l.MaxSize, true)
	} else {
		r.reader = lines.NewReader(text, l.MaxSize)
	}
	return r.next, nil
}

func (l Lines) decode(src io.Reader) io.Reader {
	var decoder transform.Transformer = transform.Nop
	if l.Input != nil {
		decoder = l.Input.NewDecoder()
	}
	return transform.NewReader(bufio.NewReaderSize(src, 64<<10), unicode.BOMOverride(decoder))
}

type lineReader struct {
	Lines
	file    *content
	reader  *lines.Reader
	encoder *encoding.Encoder

	decoded   bool // whether offsets count the text's bytes, not the file's
	converted bool // whether a decoder has put U+FFFD for bad bytes

	start  int64      // the offset at which reader began
	at     int64      // the offset of line.Text
	line   lines.Line // what is left of the current line
	pieces int        // events made of the current line so far
}

func (r *lineReader) next(out *record) (err error) {
	if len(r.line.Text) == 0 {
		if r.line, err = r.reader.Next(); err != nil {
			return err
		}
		hasEnding := r.start+r.line.End > r.at+int64(len(r.line.Text))
		if r.file.mayGrow && !hasEnding && !r.line.Split {
			return errUnfinished
		}
		if r.at == 0 && bytes.ContainsRune(r.line.Text, '\r') {
			r.file.log.Warn("line 1 contains a carriage return, which stays in the event: only LF and CRLF end a line", "path", r.file.path)
		}
	}
	text := prefix(r.line.Text, r.MaxLength)
	body, err := r.bodyOf(text)
	if err != nil {
		return err
	}
	r.line.Text, r.at = r.line.Text[len(text):], r.at+int64(len(text))
	if len(r.line.Text) == 0 {
		r.at = r.start + r.line.End
	}

	*out = record{body: body}
	if len(r.line.Text) > 0 || r.line.Split {
		r.pieces++
		out.piece = r.pieces
	} else if r.pieces > 0 {
		out.piece, r.pieces = r.pieces+1, 0
	}
	out.after.Pieces = r.pieces
	if r.decoded {
		out.after.Skip = r.at
	} else {
		out.after.Offset = r.at
	}
	return nil
}

// prefix returns the first n characters of text, or all of it if n is 0.
func prefix(text []byte, n int) []byte {
	if n == 0 || len(text) <= n {
		return text
	}
	end := 0
	for ; n > 0 && end < len(text); n-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

func (r *lineReader) bodyOf(text []byte) (_ []byte, err error) {
	if r.Policy != "" {
		if text, err = r.applyPolicy(text); err != nil {
			return nil, err
		}
	}
	if r.encoder == nil {
		return text, nil
	}
	if body, err := r.encoder.Bytes(text); err == nil {
		return body, nil
	}
	return r.encoder.Bytes(bytes.Map(func(c rune) rune {
		if _, err := r.encoder.String(string(c)); err != nil {
			return '?' // as Java writes it
		}
		return c
	}, text))
}

func (r *lineReader) applyPolicy(text []byte) ([]byte, error) {
	bad := r.indexInvalid(text)
	switch {
	case bad < 0:
		return text, nil
	case r.Policy == Replace:
		return unicode.UTF8.NewDecoder().Bytes(text)
	case r.Policy == Ignore && r.converted:
		return bytes.ReplaceAll(text, []byte(string(utf8.RuneError)), nil), nil
	case r.Policy == Ignore:
		return bytes.ToValidUTF8(text, nil), nil
	case r.decoded:
		return nil, fmt.Errorf("invalid bytes for the character set, at offset %d of the decoded text", r.at+int64(bad))
	default:
		return nil, fmt.Errorf("byte %#x at offset %d is not UTF-8", text[bad], r.at+int64(bad))
	}
}

// indexInvalid returns the index of the first invalid character in text, or -1.
func (r *lineReader) indexInvalid(text []byte) int {
	if !r.converted && utf8.Valid(text) {
		return -1
	}
	for i := 0; i < len(text); {
		c, size := utf8.DecodeRune(text[i:])
		if c == utf8.RuneError && (size == 1 || r.converted) {
			return i
		}
		i += size
	}
	return -1
}
