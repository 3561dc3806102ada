package ownlog

import "log/slog"

// Unlimited returns log without the limits of [NewLimited], for lines that are
// data rather than diagnostics. It keeps the attributes and the mark, and does not
// follow a later change of [slog.Default].
func Unlimited(log *slog.Logger) *slog.Logger { return slog.New(unlimited(log.Handler())) }

func unlimited(h slog.Handler) slog.Handler {
	own, ok := h.(*handler)
	if !ok {
		return h
	}
	next := unlimited(own.next())
	return &handler{next: func() slog.Handler { return next }}
}
