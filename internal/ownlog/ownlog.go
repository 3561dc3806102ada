// Package ownlog wraps the logger for the SDK's own log lines. It marks them, so that
// a handler that sends logs through the SDK can recognise them and avoid a loop. It
// also limits their rate, so that a peer cannot flood the log.
package ownlog

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Each distinct message may be logged this often.
const (
	linesPerSecond = 1
	burst          = 10
)

type markKey struct{}

// IsOwn reports whether ctx came with a line from a logger of this package.
func IsOwn(ctx context.Context) bool { return ctx != nil && ctx.Value(markKey{}) != nil }

// New returns a logger that marks its lines and passes them to log. If log is
// nil they go to whatever [slog.Default] is at the time.
func New(log *slog.Logger) *slog.Logger { return slog.New(&handler{next: handlerOf(log)}) }

// NewLimited is like [New], but drops a message that repeats too fast. The next
// line that is logged says how many were dropped. Messages must be constants.
func NewLimited(log *slog.Logger) *slog.Logger {
	return slog.New(&handler{next: handlerOf(log), limits: new(sync.Map)})
}

func handlerOf(log *slog.Logger) func() slog.Handler {
	if log == nil {
		return func() slog.Handler { return slog.Default().Handler() }
	}
	return log.Handler
}

type handler struct {
	next   func() slog.Handler
	limits *sync.Map // of *limit by message; nil for no limit
}

type limit struct {
	rate    *rate.Limiter
	dropped atomic.Int64
}

func (h *handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next().Enabled(mark(ctx), level)
}

func (h *handler) Handle(ctx context.Context, record slog.Record) error {
	if h.limits != nil {
		l := h.limitOf(record.Message)
		if !l.rate.Allow() {
			l.dropped.Add(1)
			return nil
		}
		if dropped := l.dropped.Swap(0); dropped > 0 {
			record = record.Clone()
			record.AddAttrs(slog.Int64("suppressed", dropped))
		}
	}
	return h.next().Handle(mark(ctx), record)
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &handler{next: func() slog.Handler { return h.next().WithAttrs(attrs) }, limits: h.limits}
}

func (h *handler) WithGroup(name string) slog.Handler {
	return &handler{next: func() slog.Handler { return h.next().WithGroup(name) }, limits: h.limits}
}

func (h *handler) limitOf(message string) *limit {
	l, ok := h.limits.Load(message)
	if !ok {
		l, _ = h.limits.LoadOrStore(message, &limit{rate: rate.NewLimiter(linesPerSecond, burst)})
	}
	return l.(*limit)
}

func mark(ctx context.Context) context.Context { return context.WithValue(ctx, markKey{}, true) }
