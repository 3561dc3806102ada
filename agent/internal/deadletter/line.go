package deadletter

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"example.com/millrace/agent/internal/eventjson"
)

// byteOrderMark may have been added by an editor.
const byteOrderMark = "\ufeff"

// A line is a line of the file that is not blank, without its newline.
type line struct {
	text   []byte
	offset int64
}

// A lineReader reads lines of any length, since each holds a whole event.
type lineReader struct {
	from   *bufio.Reader
	offset int64
}

func newLineReader(file io.ReaderAt, size int64) *lineReader {
	return &lineReader{from: bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 64<<10)}
}

// next returns io.EOF after the last line.
func (r *lineReader) next() (line, error) {
	for {
		text, err := r.from.ReadBytes('\n')
		if err != nil && (len(text) == 0 || !errors.Is(err, io.EOF)) {
			return line{}, err
		}
		l := line{text: bytes.TrimSuffix(text, []byte("\n")), offset: r.offset}
		r.offset += int64(len(text))
		if len(l.json()) > 0 {
			return l, nil
		}
	}
}

func eachLine(file io.ReaderAt, size int64, visit func(line) error) error {
	for r := newLineReader(file, size); ; {
		l, err := r.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(l)
		}
		if err != nil {
			return err
		}
	}
}

func (l line) json() []byte { return bytes.TrimSpace(bytes.TrimPrefix(l.text, []byte(byteOrderMark))) }

// stage returns the stage of a source's dead letter.
func (l line) stage(decoder *eventjson.Decoder) Stage {
	if stage := l.field(decoder, "stage"); stage != "" {
		return Stage(strings.Clone(stage))
	}
	return stageIn(strings.Clone(l.field(decoder, "reason")))
}

// field is empty unless the line is a valid event with a string of that name.
func (l line) field(decoder *eventjson.Decoder, name string) string {
	_, value, _ := decoder.DecodeExtra(l.json(), name)
	return value
}

func (l line) end() int64 { return l.offset + int64(len(l.text)) }
