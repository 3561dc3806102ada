package console

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

// datedLayout is RFC 3339, with milliseconds.
const datedLayout = "2006-01-02T15:04:05.000Z07:00"

// NewHandler returns a handler that writes each record from Info up as one
// line, in one call of w:
//
//	15:04:05 warning: host is down (host a:1): connection refused
//
// Unless w is a terminal, the time has its date and zone, since the line will be read
// later. w must be safe for concurrent use, as a [Console] is.
func NewHandler(w io.Writer) slog.Handler { return newTextHandler(w, IsTerminal(w), slog.LevelInfo) }

func newTextHandler(w io.Writer, terminal bool, level slog.Leveler) slog.Handler {
	h := &handler{w: w, level: level, layout: datedLayout}
	if terminal {
		h.layout = time.TimeOnly
	}
	return h
}

type handler struct {
	w      io.Writer
	level  slog.Leveler
	layout string // of the time
	group  string // the open groups, each followed by a dot
	line   line   // from WithAttrs
}

// A line holds attributes as text.
type line struct{ details, causes []string }

// buffers are for the logger sink, which writes a line for each event.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// withoutPackage drops the SDK's package prefixes, which mean nothing to the user of
// a command.
func withoutPackage(message string) string {
	for _, prefix := range [...]string{"rpcclient: ", "rpcserver: ", "producer: "} {
		if rest, found := strings.CutPrefix(message, prefix); found {
			return rest
		}
	}
	return message
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level.Level() }

func (h *handler) Handle(_ context.Context, record slog.Record) error {
	l := h.line
	for attr := range record.Attrs {
		l = l.with(h.group, attr)
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	text := (*buffer)[:0]
	if !record.Time.IsZero() {
		text = append(record.Time.AppendFormat(text, h.layout), ' ')
	}
	switch {
	case record.Level >= slog.LevelError:
		text = append(text, "error: "...)
	case record.Level >= slog.LevelWarn:
		text = append(text, "warning: "...)
	}
	text = append(text, withoutPackage(record.Message)...)
	if len(l.details) > 0 {
		text = append(append(append(text, " ("...), strings.Join(l.details, ", ")...), ')')
	}
	for _, cause := range l.causes {
		text = append(append(text, ": "...), cause...)
	}
	*buffer = append(AppendEscaped(text, text), '\n') // the escaped line is built after the raw one, in the same buffer
	_, err := h.w.Write((*buffer)[len(text):])
	return err
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	next := *h
	next.line = h.line.with(h.group, slog.GroupAttrs("", attrs...))
	return &next
}

func (h *handler) WithGroup(name string) slog.Handler {
	next := *h
	next.group = nest(h.group, name)
	return &next
}

// with returns a copy of l that also has attr.
func (l line) with(group string, attr slog.Attr) line {
	switch value := attr.Value.Resolve(); {
	case value.Kind() == slog.KindGroup:
		for _, member := range value.Group() {
			l = l.with(nest(group, attr.Key), member)
		}
	case attr.Equal(slog.Attr{}):
	case attr.Key == "error" || attr.Key == "problem":
		l.causes = append(slices.Clip(l.causes), value.String())
	default:
		l.details = append(slices.Clip(l.details), group+attr.Key+" "+value.String())
	}
	return l
}

func nest(group, name string) string {
	if name == "" {
		return group
	}
	return group + name + "."
}
