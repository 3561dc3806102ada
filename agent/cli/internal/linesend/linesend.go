// Package linesend sends the lines of files and pipes as events, in order, and
// says how far it got.
package linesend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"time"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
	"example.com/millrace/producer"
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
		return fmt.Errorf("the headers leave no space for a line: %s is %d bytes", rpcclient.KeyMaxEventSize, rpcclient.MaxEventSize(s.Client))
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
	return s.deliver(stop, abort, func(reading, delivering context.Context, out output) error {
		return inputs.each(reading, func(name string, text io.Reader) error { return s.sendLines(delivering, out, name, text) })
	})
}

// deliver gives feed an output, and waits for what it sends to be stored.
func (s Sender) deliver(stop, abort context.Context, feed func(reading, delivering context.Context, out output) error) (Progress, error) {
	delivering, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	defer context.AfterFunc(abort, func() { giveUp(ErrInterrupted) })()
	reading, stopReading := context.WithCancelCause(delivering)
	defer stopReading(nil)
	defer context.AfterFunc(stop, func() { stopReading(ErrInterrupted) })()

	w := &retryLimiter{RpcClient: s.Client, retryFor: s.RetryFor, giveUp: giveUp, log: s.Logger}
	// The producer's own lines would repeat the client's, and promise to retry forever.
	p := producer.New(w, producer.Config{MaxBytes: bufferBytes, Logger: slog.New(slog.DiscardHandler)})
	err := feed(reading, delivering, output{p, w})
	if p.Close(delivering) != nil {
		if failure := context.Cause(delivering); !errors.Is(err, failure) {
			err = errors.Join(err, failure)
		}
	}
	return w.finish(p.Stats().Stored), err
}

func (s Sender) sendLines(ctx context.Context, out output, name string, text io.Reader) error {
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
		if err := out.send(ctx, e); err != nil {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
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
