package console

import (
	"fmt"
	"log/slog"
)

// UseJSON makes later handlers of c write JSON, and turns off progress bars.
func (c *Console) UseJSON() { c.json.Store(true) }

// Handler returns a handler that writes each record from level up as one line: text, or
// a JSON object after [Console.UseJSON].
func (c *Console) Handler(level slog.Leveler) slog.Handler {
	if c.json.Load() {
		return slog.NewJSONHandler(c, &slog.HandlerOptions{Level: level, ReplaceAttr: asInText})
	}
	return newTextHandler(c, c.IsTerminal(), level)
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
