// Package linesend sends the lines of files and pipes as events, in order, and
// says how far it got.
package linesend

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"time"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

const (
	// bufferBytes keeps even a long link busy: half is in flight while half is read. More
	// would only be more to lose: while an agent is down, lines are safest unread.
	bufferBytes = 3 << 20
	// jsonSlack is extra space in a line for punctuation and for unknown fields.
	jsonSlack = 1 << 20
)

// ErrInterrupted means that a run was stopped before its input was all stored.
var ErrInterrupted = errors.New("interrupted")

// A Sender makes an event of each line.
type Sender struct {
	Client rpcclient.RpcClient
	// Headers go on every event, over any of its own.
	Headers event.Headers
	// JSON means that a line is an event as package eventjson writes it, rather
	// than a body. Blank lines are then skipped.
	JSON bool
	// RetryFor is how long lines may wait with none being stored. 0 allows one try.
	RetryFor time.Duration
	Logger   *slog.Logger
}

// Progress is how far a run got.
type Progress struct {
	Stored  uint64 // lines, from the first
	InDoubt int    // lines after those that an agent may hold too
}

// Validate reports headers that leave no space for a line.
func (s Sender) Validate() error {
	if s.bodyLimit() < 1 {
		return fmt.Errorf("the headers alone reach the size limit of an event: %s is %d bytes", rpcclient.KeyMaxEventSize, rpcclient.MaxEventSize(s.Client))
	}
	return nil
}

func (s Sender) bodyLimit() int {
	return rpcclient.MaxEventSize(s.Client) - event.Event{Headers: s.Headers}.Size()
}

// Run returns nil once every line is stored. A line that cannot be sent, or the
// end of stop, ends the reading, and the whole lines before it are still stored.
// The end of abort, or giving up on the agents, ends the run at once. s must be
// valid.
func (s Sender) Run(stop, abort context.Context, inputs *Inputs) (Progress, error) {
	return s.deliver(stop, abort, func(ctx context.Context, d *delivery) error {
		for _, path := range inputs.paths {
			if err := s.sendFile(ctx, d, inputs, path); err != nil {
				return err
			}
		}
		return nil
	})
}

// sendFile stops reading when ctx ends.
func (s Sender) sendFile(ctx context.Context, d *delivery, inputs *Inputs, path string) error {
	name, src := "standard input", inputs.stdin
	if path != stdinPath {
		file, err := Await(ctx, func() (*os.File, error) { return os.Open(path) })
		if err != nil {
			return err
		}
		defer file.Close()
		name, src = path, file
	}
	text, err := lines.DecodeBOM(bufio.NewReaderSize(&stoppableReader{ctx: ctx, src: src, count: &inputs.read}, readSize))
	if err != nil {
		return err
	}
	return s.sendLines(d, name, text)
}

func (s Sender) sendLines(d *delivery, name string, text io.Reader) error {
	var decoder eventjson.Decoder
	for reader := lines.NewReader(text, s.lineLimit()); ; {
		line, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case s.JSON && !line.Split && len(bytes.TrimSpace(line.Text)) == 0:
			continue
		case line.Number == 1 && bytes.ContainsRune(line.Text, '\r'):
			s.Logger.Warn(name + ": line 1 holds a carriage return, which is kept: only LF and CRLF end a line")
		}
		e, err := s.eventOf(line, &decoder)
		if err != nil {
			return fmt.Errorf("%s: line %d: %w", name, line.Number, err)
		}
		if err := d.send(e); err != nil {
			return err
		}
	}
}

func (s Sender) lineLimit() int {
	if s.JSON {
		return int(min(int64(rpcclient.MaxEventSize(s.Client))*int64(eventjson.MaxExpansion)+jsonSlack, math.MaxInt32/2))
	}
	return s.bodyLimit()
}

func (s Sender) eventOf(line lines.Line, decoder *eventjson.Decoder) (event.Event, error) {
	if line.Split {
		return event.Event{}, s.tooLarge()
	}
	if !s.JSON {
		return event.Event{Headers: s.Headers, Body: line.Text}, nil
	}
	e, err := decoder.Decode(line.Text)
	if err != nil {
		return e, err
	}
	for _, h := range s.Headers {
		e.Headers.Set(h.Key, h.Value)
	}
	if e.Size() > rpcclient.MaxEventSize(s.Client) {
		return e, s.tooLarge()
	}
	return e, nil
}

func (s Sender) tooLarge() error {
	return fmt.Errorf("%w: %s is %d bytes, headers included", rpcclient.ErrTooLarge, rpcclient.KeyMaxEventSize, rpcclient.MaxEventSize(s.Client))
}
