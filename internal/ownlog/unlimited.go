package ownlog

import "log/slog"

// Unlimited returns log without the limits of [NewLimited], for lines that are
// output rather than diagnosis. It keeps the attributes and the mark.
func Unlimited(log *slog.Logger) *slog.Logger { return slog.New(unlimited(log.Handler())) }

func unlimited(h slog.Handler) slog.Handler {
	own, ok := h.(*handler)
	if !ok {
		return h
	}
	return &handler{next: func() slog.Handler { return unlimited(own.next()) }}
}
