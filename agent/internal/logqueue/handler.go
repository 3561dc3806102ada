package logqueue

import (
	"context"
	"log/slog"

	"example.com/millrace/internal/ownlog"
)

// Wrap returns a logger that writes to log through a queue, and that queue. A logger
// from Wrap is returned as it is. Nil means whatever [slog.Default] is at the time.
func Wrap(log *slog.Logger) (*slog.Logger, *Queue) {
	if log == nil {
		log = ownlog.New(nil)
	}
	if wrapped, ok := log.Handler().(handler); ok {
		return log, wrapped.queue
	}
	q := &Queue{reports: ownlog.New(log).Handler()}
	return slog.New(handler{log.Handler(), q}), q
}

type bypassKey struct{}

// Bypass returns a context whose records skip the queue. They are never dropped,
// Handle returns the log's own error, and it blocks for as long as the log does.
func Bypass(ctx context.Context) context.Context { return context.WithValue(ctx, bypassKey{}, true) }

type handler struct {
	slog.Handler
	queue *Queue
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	if ctx.Value(bypassKey{}) != nil {
		return h.Handler.Handle(ctx, record)
	}
	kept := record.Clone()
	h.queue.add(func() error { return h.Handler.Handle(context.WithoutCancel(ctx), kept) })
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.queue}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.queue}
}
