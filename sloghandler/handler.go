// Package sloghandler sends a program's logs to Flume through a
// [producer.Producer]: [Handler] for log/slog, and [Writer] for loggers that
// write lines, such as log, zap and zerolog.
//
// Logging never waits for an agent. What the producer does not accept goes to a
// fallback, standard error by default, and is counted.
//
// # The last lines of a program
//
// Close the producer before the program exits, to deliver what it holds. For a
// program that ends without doing so:
//
//   - A line at level Error or above is sent, and also written to the fallback
//     before the log call returns. So it survives os.Exit and a panic.
//   - So is a line from log.Fatal, log.Panic, or the same calls of zap and zerolog.
//     That call then flushes the earlier lines too, for at most [FatalTimeout].
//   - What a flush cannot get to an agent or into a spool goes to the fallback.
package sloghandler

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strconv"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
	"example.com/millrace/producer"
)

// The headers that this package adds.
const (
	// TimestampHeader is the time in milliseconds since 1970, which Flume's HDFS
	// sink needs for a path with a date.
	TimestampHeader = "timestamp"
	// LevelHeader is a record's level, such as INFO. A [Writer] sets it on the lines
	// that state one.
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

	// ContextHeaders, if set, adds to a record's headers from the context of its log
	// call, such as a trace or a tenant, and returns them. It runs concurrently, and
	// must not keep the slice.
	ContextHeaders func(ctx context.Context, headers event.Headers) event.Headers

	// Fallback gets the records that the producer does not accept, a copy of each
	// error, and the SDK's own log lines. What a flush cannot send is already
	// formatted, so it arrives as the message of a record with the same time and level.
	//
	// The default writes to standard error in the format of the bodies. A fallback
	// must not write through package log, which [slog.SetDefault] routes back here.
	// slog's built-in handler does that, so the default replaces it.
	Fallback slog.Handler

	// DisableErrorCopy stops errors and fatal lines from going to Fallback when the
	// producer has accepted them. An error just before os.Exit is then lost, unless
	// the program calls [Handler.Sync].
	DisableErrorCopy bool
}

// A Handler is a [slog.Handler] that makes an event of each record. It is safe
// for concurrent use, and can be the handler of [slog.Default].
type Handler struct {
	sender         *sender
	format         slog.Handler // writes to a captureWriter
	fallback       slog.Handler
	headerMatcher  headerMatcher
	contextHeaders func(context.Context, event.Headers) event.Headers // may be nil
	copiesErrors   bool
}

// New returns a handler that sends through p. opts may be nil.
func New(p *producer.Producer, opts *Options) *Handler {
	if opts == nil {
		opts = new(Options)
	}
	h := &Handler{
		format:         opts.standardHandler(captureWriter{}),
		fallback:       opts.Fallback,
		headerMatcher:  newHeaderMatcher(opts),
		contextHeaders: opts.ContextHeaders,
		copiesErrors:   !opts.DisableErrorCopy,
	}
	rescue := h.rescueAsRecord
	if h.fallback == nil || isBuiltIn(h.fallback) {
		stderr := os.Stderr
		h.fallback = opts.standardHandler(stderr)
		rescue = func(e event.Event) error { return writeBody(stderr, e) }
	}
	h.sender = newSender(p, rescue)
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

// Enabled reports whether level reaches [Options.Level]. It is also true for a line from
// log.Fatal or log.Panic, to which slog gives the level INFO.
func (h *Handler) Enabled(ctx context.Context, level slog.Level) bool {
	// Reading the stack is too costly for a disabled Debug call, and package log has no context.
	return h.format.Enabled(ctx, level) || level >= slog.LevelInfo && ctx == context.Background() && calledByLogFatal()
}

// Handle gives r to the producer, or else to the fallback. It returns an error
// only if the fallback does. It works even if ctx has ended. It waits only for a
// record from log.Fatal or log.Panic.
func (h *Handler) Handle(ctx context.Context, r slog.Record) error {
	// Sending one of the SDK's own lines could log another, in an endless loop.
	if ownlog.IsOwn(ctx) {
		return h.useFallback(ctx, r.Level, r)
	}

	err := h.format.Handle(ctx, r)
	d, ok := err.(*entry) //nolint:errorlint // the standard handlers return their writer's error as it is
	if !ok {
		return errors.Join(err, h.useFallback(ctx, r.Level, r))
	}
	d.headers = append(d.headers[:0], d.clock.header(r.Time), event.Header{Key: LevelHeader, Value: r.Level.String()})
	h.headerMatcher.addHeaders(d, &r)
	headers := d.headers
	if h.contextHeaders != nil && ctx != nil {
		headers = h.contextHeaders(ctx, headers)
		d.headers = slices.Grow(d.headers[:0], len(headers)) // so that they fit next time
	}

	level, fatal := r.Level, isFromLogFatal(r.PC)
	if fatal {
		level = max(level, slog.LevelError) // package log gives it the level of log.Print
		defer h.sender.flushFatal(FatalTimeout)
	}
	copied := h.copiesErrors && level >= slog.LevelError && h.fallback.Enabled(ctx, level)
	accepted := h.sender.send(event.Event{Headers: headers, Body: d.body}, copied)
	d.release()
	if accepted && !copied {
		return nil
	}
	return h.sender.counts.fallbackResult(h.useFallback(ctx, level, r))
}

// useFallback gives r to the fallback, if that is enabled for level.
func (h *Handler) useFallback(ctx context.Context, level slog.Level, r slog.Record) error {
	if !h.fallback.Enabled(ctx, level) {
		return nil
	}
	return h.fallback.Handle(ctx, r)
}

// rescueAsRecord gives e to a fallback that takes only records. The fallback's
// level does not apply, since this may be the only copy.
func (h *Handler) rescueAsRecord(e event.Event) error {
	r := slog.Record{Message: string(e.Body)}
	timestamp, _ := e.Headers.Get(TimestampHeader)
	if millis, err := strconv.ParseInt(timestamp, 10, 64); err == nil {
		r.Time = time.UnixMilli(millis)
	}
	level, _ := e.Headers.Get(LevelHeader)
	_ = r.Level.UnmarshalText([]byte(level)) // INFO if an attribute has replaced the header
	return h.fallback.Handle(context.Background(), r)
}

// Sync waits until the records so far are stored or in a spool, for at most
// [DefaultSyncTimeout]. If that fails, it gives the rest to the fallback and returns
// the cause. Call it before os.Exit, or defer it in main to cover a panic there.
func (h *Handler) Sync() error { return h.sender.flush(DefaultSyncTimeout) }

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
func (h *Handler) Stats() Stats { return h.sender.counts.snapshot() }
