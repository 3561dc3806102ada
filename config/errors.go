package config

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// ErrNotSet is the cause of a [ConfigError] about a required key that has no
// value.
var ErrNotSet = errors.New("not set")

// A ConfigError reports a key whose value cannot be used.
type ConfigError struct { //nolint:revive // other packages alias the type under this name
	Key   string
	Value string // empty if the key is unset or its value is a secret
	Want  string // what would be valid, such as "true or false"
	Err   error  // the cause, if Want is not enough
}

// Error names the key, the value, the cause and what would be valid.
func (e *ConfigError) Error() string {
	var b strings.Builder
	b.WriteString("config: " + quoteIfOdd(e.Key))
	if e.Value != "" {
		b.WriteString(" = " + quote(e.Value))
	}
	separator := ": "
	if e.Err != nil {
		b.WriteString(separator + e.Err.Error())
		separator = "; "
	}
	if e.Want != "" {
		b.WriteString(separator + "want " + e.Want)
	}
	// Quoted, the tab in C:\tmp looks just like what its author wrote.
	if strings.ContainsAny(e.Value, "\t\n\f\r") && errors.Is(e.Err, fs.ErrNotExist) {
		b.WriteString(` (the path has a control character: in a .properties file, write \\ for a backslash)`)
	}
	return b.String()
}

// Unwrap returns the cause, which may be nil.
func (e *ConfigError) Unwrap() error { return e.Err }

// A SyntaxError reports a line of a .properties file that cannot be read.
type SyntaxError struct {
	Line    int
	Message string
}

// Error names the line and the problem.
func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// A Warning reports a setting that is usable but probably not what its author
// meant. It holds no value from the configuration, so it is safe to log.
type Warning struct {
	Key     string // as the user spelled it
	Message string
	Line    int // 0 if the setting did not come from [Parse]
	Kind    WarningKind
	// Nearest is the declared key that an [UnknownKey] resembles, if there is one.
	Nearest string
}

// A WarningKind lets a program treat some warnings differently from the rest.
type WarningKind int

// The kinds of [Warning].
const (
	// DoubtfulSetting is any warning that is of no other kind.
	DoubtfulSetting WarningKind = iota
	// UnknownKey is about a key that nothing declares.
	UnknownKey
	// HarmlessKey is about a key that is declared with [Unused]. Its author need
	// do nothing.
	HarmlessKey
)

// String returns the warning as one line of text.
func (w Warning) String() string {
	text := quoteIfOdd(w.Key) + ": " + w.Message
	if w.Line > 0 {
		return fmt.Sprintf("line %d: %s", w.Line, text)
	}
	return text
}

// maxQuoted is how many bytes of a user's text a message repeats.
const maxQuoted = 256

func quote(text string) string {
	if len(text) > maxQuoted {
		return fmt.Sprintf("%q...", strings.ToValidUTF8(text[:maxQuoted], ""))
	}
	return fmt.Sprintf("%q", text)
}

// quoteIfOdd leaves an ordinary key bare, and quotes one that could be misread in a
// message or break its line.
func quoteIfOdd(key string) string {
	if quoted := quote(key); key == "" || quoted != `"`+key+`"` || strings.Contains(key, " ") {
		return quoted
	}
	return key
}
