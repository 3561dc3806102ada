package tlskeys

import (
	"context"
	"log/slog"
	"sync/atomic"

	"example.com/millrace/internal/rpc/tlsconfig"
)

// CaptureWarnings returns a logger whose lines go to warn until configured is
// called, and to log afterwards. The RPC client and its TLS set-up log their
// warnings about settings, which "millrace check" lists by key.
func CaptureWarnings(log *slog.Logger, warn func(key, message string)) (capturing *slog.Logger, configured func()) {
	d := &warningHandler{Handler: log.Handler(), warn: warn}
	return slog.New(d), func() { d.configured.Store(true) }
}

type warningHandler struct {
	slog.Handler
	warn       func(key, message string)
	configured atomic.Bool
}

func (d *warningHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return !d.configured.Load() || d.Handler.Enabled(ctx, level)
}

func (d *warningHandler) Handle(ctx context.Context, record slog.Record) error {
	if d.configured.Load() {
		return d.Handler.Handle(ctx, record)
	}
	// A line that has no "key" attribute is about TLS as a whole.
	key, message := tlsconfig.KeySSL, record.Message
	for attr := range record.Attrs {
		switch attr.Key {
		case "key":
			key = attr.Value.String()
		case "problem":
			message = attr.Value.String()
		default:
			message += " (" + attr.String() + ")"
		}
	}
	d.warn(key, message)
	return nil
}
