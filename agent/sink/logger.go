package sink

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/headertext"
	"example.com/millrace/agent/internal/logqueue"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
)

func loggerType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "logger",
		Aliases: []string{"org.apache.flume.sink.LoggerSink"},
		Help: "Logs every event at the info level, in Flume's format: the headers, then the start of the body in hexadecimal and as " +
			"text. While the log is blocked, events wait in the channel.",
		New: func() component.Sink { return &logger{} },
	}
}

// dumpColumns is the number of bytes for which a dump always leaves space, so that
// the text of short bodies lines up.
const dumpColumns = 16

const conditionInfoDisabled = "info_not_logged"

type logger struct {
	maxBytes   int
	log        *slog.Logger
	health     *component.Health
	goroutines *component.Goroutines
}

func (s *logger) Keys() []config.Key {
	return []config.Key{
		config.Size(&s.maxBytes, "maxBytesToLog", "How much of each body is shown.").Default(dumpColumns),
	}
}

func (s *logger) Configure(setup *component.Setup) error {
	s.log, s.health, s.goroutines = setup.Log, setup.Health, setup.Goroutines
	return nil
}

func (*logger) BatchSize() int              { return defaultBatchSize }
func (*logger) Open(context.Context) error  { return nil }
func (*logger) Close(context.Context) error { return nil }

// Write logs on another goroutine, since nothing can interrupt a blocked log.
func (s *logger) Write(ctx context.Context, batch *component.Batch) error {
	handler := ownlog.Unlimited(s.log).Handler()
	if !handler.Enabled(ctx, slog.LevelInfo) {
		s.health.Raise(component.Condition{
			Kind: conditionInfoDisabled, Summary: "events are discarded, because the log level is above info",
			NextStep: "Set the log level to info, or use the null sink if they are not wanted.",
		})
		return nil
	}
	s.health.Clear(conditionInfoDisabled)

	ctx, cancel := component.Outlive(ctx, inFlightGrace)
	defer cancel()
	events, result := slices.Clone(batch.Events), make(chan error, 1)
	s.goroutines.Go(nil, func() { result <- s.logEvents(logqueue.Bypass(ctx), handler, events) })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("waiting to write events to the log: %w", context.Cause(ctx))
	}
}

// logEvents calls the handler directly, because a Logger would hide its errors.
func (s *logger) logEvents(ctx context.Context, handler slog.Handler, events []event.Event) error {
	var line, headers []byte
	for _, e := range events {
		if err := ctx.Err(); err != nil {
			return err
		}
		headers = headertext.Append(headers[:0], e.Headers)
		line = console.AppendEscaped(append(line[:0], "Event: { headers:"...), headers)
		line = appendDump(append(line, " body:"...), e.Body[:min(len(e.Body), s.maxBytes)])
		line = append(line, " }"...)
		if err := handler.Handle(ctx, slog.NewRecord(time.Now(), slog.LevelInfo, string(line), 0)); err != nil {
			return fmt.Errorf("logging an event: %w", err)
		}
	}
	return nil
}

// appendDump appends data in hexadecimal and then as printable ASCII.
func appendDump(dst, data []byte) []byte {
	if len(data) == 0 {
		return dst
	}
	const digits = "0123456789ABCDEF"
	for _, b := range data {
		dst = append(dst, ' ', digits[b>>4], digits[b&0xF])
	}
	for range dumpColumns - len(data) {
		dst = append(dst, "   "...)
	}
	dst = append(dst, ' ')
	for _, b := range data {
		if b < ' ' || b > '~' {
			b = '.'
		}
		dst = append(dst, b)
	}
	return dst
}
