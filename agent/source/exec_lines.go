package source

import (
	"errors"
	"io"
	"strconv"

	"golang.org/x/text/encoding"

	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

// execBatchBytes ends a batch of long lines early.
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
		if batch.events.Len() == s.batchSize || batch.events.Size()+len(line.Text) > execBatchBytes {
			batch.flush()
		}
		batch.events.Add(line.Text, headers)
	}
}

// decode returns the command's output as UTF-8, so that line endings can be found in it.
func (s *execSource) decode(output io.Reader) (io.Reader, error) {
	if s.charset == nil {
		return lines.DecodeBOM(output)
	}
	return s.charset.NewDecoder().Reader(output), nil
}

// An execBatch collects the lines that have arrived together. It wraps the command's
// output and flushes before each read, so that no line waits while the command is idle.
type execBatch struct {
	src    io.Reader
	put    func([]event.Event)
	events eventbuf.Buffer
}

func (b *execBatch) Read(p []byte) (int, error) {
	b.flush()
	return b.src.Read(p)
}

func (b *execBatch) flush() {
	if events := b.events.Take(); len(events) > 0 {
		b.put(events)
		clear(events)
	}
}
