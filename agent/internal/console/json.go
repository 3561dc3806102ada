package console

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
)

// UseJSON makes the handlers of c write JSON from now on, and turns off progress bars.
func (c *Console) UseJSON() { c.json.Store(true) }

// Handler returns a handler that writes each record from level up as one line: text, or
// a JSON object after [Console.UseJSON]. The choice comes late because a command needs its
// log before it has read its flags.
func (c *Console) Handler(level slog.Leveler) slog.Handler {
	return eitherFormat{newTextHandler(c, c.IsTerminal(), level), newJSONHandler(c, level), &c.json}
}

// Failures returns a writer for the error that ends a command. Unless c is a terminal, it
// makes a log record of each write, which must be one line. No level hides those.
func (c *Console) Failures() io.Writer {
	if c.IsTerminal() {
		return c
	}
	return slog.NewLogLogger(c.Handler(slog.LevelError), slog.LevelError).Writer()
}

func newJSONHandler(w io.Writer, level slog.Leveler) slog.Handler {
	return slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: asInText})
}

// asInText spells durations, addresses and the like as the text format does, and not as
// nanoseconds or Go's structs.
func asInText(_ []string, attr slog.Attr) slog.Attr {
	switch kind := attr.Value.Kind(); {
	case attr.Key == slog.MessageKey:
		attr.Value = slog.StringValue(withoutPackage(attr.Value.String()))
	case kind == slog.KindDuration, kind == slog.KindAny && isStringer(attr.Value.Any()):
		attr.Value = slog.StringValue(attr.Value.String())
	}
	return attr
}

func isStringer(value any) bool {
	_, ok := value.(fmt.Stringer)
	return ok
}

type eitherFormat struct {
	text, json slog.Handler
	useJSON    *atomic.Bool
}

func (h eitherFormat) Enabled(ctx context.Context, level slog.Level) bool {
	return h.text.Enabled(ctx, level)
}

func (h eitherFormat) Handle(ctx context.Context, record slog.Record) error {
	if h.useJSON.Load() {
		return h.json.Handle(ctx, record)
	}
	return h.text.Handle(ctx, record)
}

func (h eitherFormat) WithAttrs(attrs []slog.Attr) slog.Handler {
	return eitherFormat{h.text.WithAttrs(attrs), h.json.WithAttrs(attrs), h.useJSON}
}

func (h eitherFormat) WithGroup(name string) slog.Handler {
	return eitherFormat{h.text.WithGroup(name), h.json.WithGroup(name), h.useJSON}
}
