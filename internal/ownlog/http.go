package ownlog

import (
	"log"
	"log/slog"
	"strings"
)

// ForHTTP returns an ErrorLog for an HTTP server. It logs every line under one message,
// since the rate limit goes by message.
func ForHTTP(to *slog.Logger) *log.Logger { return log.New(httpLines{to}, "", 0) }

type httpLines struct{ to *slog.Logger }

func (l httpLines) Write(line []byte) (int, error) {
	l.to.Warn("an HTTP connection failed", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
