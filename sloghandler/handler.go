// Package sloghandler sends a program's logs to Flume through a
// [producer.Producer]: [Handler] for log/slog, and [Writer] for loggers that
// write lines, such as log, zap and zerolog.
//
// Logging never waits for an agent. What the producer does not accept goes to a
// fallback, standard error by default, and is counted. Close the producer before
// the program exits, or the last lines are lost.
package sloghandler

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"reflect"
	"slices"

	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
	"example.com/millrace/producer"
)

// The headers that this package adds.
const (
	// TimestampHeader is the time in milliseconds since 1970, which Flume's HDFS
	// sink needs for a path with a date.
	TimestampHeader = "timestamp"
	// LevelHeader is a record's level, such as INFO. A [Writer] does not set it.
	LevelHeader = "level"
)

// Options configure a [Handler]. The zero Options send JSON, from level INFO.
type Options struct {
	// Level, AddSource and ReplaceAttr are those of [slog.HandlerOptions].
	Level       slog.Leveler
	AddSource   bool
	ReplaceAttr func(groups []string, a slog.Attr) slog.Attr

	// Text formats bodies as [slog.TextHandler] does, rather than as JSON.
	Text bool

	// HeaderAttrs names the attributes to copy into headers of the same name, from
	// a record or from With. "id" matches that key in any group, and "user.id"
	// only in the group user. Of several matches, the one in the fewest groups
	// wins, and then the last. The value passes through ReplaceAttr, so what that
	// hides from the body stays out of the headers.
	HeaderAttrs []string

	// Fallback gets the records that the producer does not accept, and the SDK's
	// own log lines. The default writes to standard error in the format of the
	// bodies. It must not write through package log, which [slog.SetDefault]
	// routes back here. slog's built-in handler does that, so the default replaces it.
	Fallback slog.Handler
}

// A Handler is a [slog.Handler] that makes an event of each record. It is safe
// for concurrent use, and can be the handler of [slog.Default].
type Handler struct {
	producer      *producer.Producer
	counts        *counts
	format        slog.Handler // writes to a captureWriter
	fallback      slog.Handler
	headerMatcher headerMatcher
}

// New returns a handler that sends through p. opts may be nil.
func New(p *producer.Producer, opts *Options) *Handler {
	if opts == nil {
		opts = new(Options)
	}
	h := &Handler{
		producer:      p,
		counts:        new(counts),
		format:        opts.standardHandler(captureWriter{}),
		fallback:      opts.Fallback,
		headerMatcher: newHeaderMatcher(opts),
	}
	if h.fallback == nil || isBuiltIn(h.fallback) {
		h.fallback = opts.standardHandler(os.Stderr)
	}
	return h
}

func (o *Options) standardHandler(w io.Writer) slog.Handler {
	standard := &slog.HandlerOptions{Level: o.Level, AddSource: o.AddSource, ReplaceAttr: o.ReplaceAttr}
	if o.Text {
		return slog.NewTextHandler(w, standard)
	}
	return slog.NewJSONHandler(w, standard)
}

// isBuiltIn reports whether h is the handler that slog starts with. Its type is
// not exported, and slog.Default may have been replaced before this package loads.
func isBuiltIn(h slog.Handler) bool {
	return reflect.TypeOf(h).String() == "*slog.defaultHandler"
}

// Enabled reports whether level reaches [Options.Level].
func (h *Handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.format.Enabled(ctx, level)
}

// Handle gives r to the producer, or else to the fallback. It returns an error
// only if the fallback does. It works even if ctx has ended.
func (h *Handler) Handle(ctx context.Context, r slog.Record) error {
	// Sending one of the SDK's own lines could log another, in an endless loop.
	if ownlog.IsOwn(ctx) {
		return h.useFallback(ctx, r)
	}

	err := h.format.Handle(ctx, r)
	d, ok := err.(*entry) //nolint:errorlint // the standard handlers return their writer's error as it is
	if !ok {
		return errors.Join(err, h.useFallback(ctx, r))
	}
	d.headers = append(d.headers[:0], d.clock.header(r.Time), event.Header{Key: LevelHeader, Value: r.Level.String()})
	h.headerMatcher.addHeaders(d, &r)
	err = h.producer.TrySend(event.Event{Headers: d.headers, Body: d.body})
	d.release()
	if err == nil {
		return nil
	}
	h.counts.refused(err)
	return h.counts.fallbackResult(h.useFallback(ctx, r))
}

func (h *Handler) useFallback(ctx context.Context, r slog.Record) error {
	if !h.fallback.Enabled(ctx, r.Level) {
		return nil
	}
	return h.fallback.Handle(ctx, r)
}

// WithAttrs returns a handler that adds attrs to each record.
func (h *Handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	derived := *h
	derived.headerMatcher = h.headerMatcher.withAttrs(attrs)
	derived.format = h.format.WithAttrs(attrs)
	derived.fallback = h.fallback.WithAttrs(slices.Clone(attrs)) // a handler owns the slice
	return &derived
}

// WithGroup returns a handler that puts later attributes in the named group.
func (h *Handler) WithGroup(name string) slog.Handler {
	if name == "" {
		return h
	}
	derived := *h
	derived.headerMatcher = h.headerMatcher.withGroup(name)
	derived.format = h.format.WithGroup(name)
	derived.fallback = h.fallback.WithGroup(name)
	return &derived
}

// Stats counts the records that went to the fallback, apart from the SDK's own.
// Handlers that came from one call of [New] share their counts.
func (h *Handler) Stats() Stats { return h.counts.snapshot() }
