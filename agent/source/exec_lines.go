package source

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"golang.org/x/text/encoding"

	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

// execBatchBytes ends a batch early, and bounds the buffer that is kept for the next.
const execBatchBytes = 256 << 10

// readLines passes the lines of stdout to put, in batches, until the output ends.
func (s *execSource) readLines(stdout io.Reader, put func([]event.Event)) error {
	batch := &execBatch{src: stdout, put: put}
	defer batch.flush()
	text, err := s.decode(batch)
	if err != nil {
		return err
	}
	var encoder *encoding.Encoder
	if s.charset != nil {
		encoder = encoding.ReplaceUnsupported(s.charset.NewEncoder())
	}
	reader, piece := lines.NewReader(text, lines.MaxSize), 0
	for {
		line, err := reader.Next()
		if err == nil && encoder != nil {
			line.Text, err = encoder.Bytes(line.Text)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		var headers event.Headers
		if line.Split || piece > 0 {
			piece++
			if piece == 1 {
				s.split.Add(1)
			}
			headers = event.Headers{{Key: lines.SplitHeader, Value: strconv.Itoa(piece)}}
		}
		if !line.Split {
			piece = 0
		}
		batch.add(line.Text, headers)
		if len(batch.events) == s.batchSize {
			batch.flush()
		}
	}
}

// decode returns the command's output as UTF-8, in which lines can be told apart.
func (s *execSource) decode(output io.Reader) (io.Reader, error) {
	if s.charset == nil {
		return lines.Unmarked(output)
	}
	return s.charset.NewDecoder().Reader(output), nil
}

// An execBatch gathers the lines that have arrived together. The output is read
// through it, so that no line is held during a wait for more.
type execBatch struct {
	src io.Reader
	put func([]event.Event)

	text   []byte // the bodies, end to end
	sizes  []int  // of each
	events []event.Event
}

func (b *execBatch) Read(p []byte) (int, error) {
	b.flush()
	return b.src.Read(p)
}

func (b *execBatch) add(body []byte, headers event.Headers) {
	if len(b.text)+len(body) > execBatchBytes {
		b.flush()
	}
	if len(body) > execBatchBytes {
		b.put([]event.Event{{Headers: headers, Body: bytes.Clone(body)}})
		return
	}
	b.text, b.sizes = append(b.text, body...), append(b.sizes, len(body))
	b.events = append(b.events, event.Event{Headers: headers})
}

func (b *execBatch) flush() {
	events, text := b.events, bytes.Clone(b.text)
	for i, size := range b.sizes {
		events[i].Body, text = text[:size:size], text[size:]
	}
	b.text, b.sizes, b.events = b.text[:0], b.sizes[:0], events[:0]
	if len(events) > 0 {
		b.put(events)
		clear(events)
	}
}
