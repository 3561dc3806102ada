package loader

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"example.com/millrace/agent/internal/console"
)

// A Severity says whether a [Problem] keeps the agent from starting.
type Severity string

// The severities.
const (
	Warning Severity = "warning" // usable, but probably not what was meant
	Error   Severity = "error"
	Note    Severity = "note" // needs no action, and comes last
)

// A Problem is an error, a warning or a note about a configuration. It holds no value that came from the
// environment, a -D argument, a secret file or a filter, so it is safe to log.
type Problem struct {
	// File and Line are empty for a key from [plan.Options.Properties], and Line for
	// a problem with a whole file.
	File string
	Line int
	// Column counts characters from 1. It is 0 unless the problem is at one place in a value.
	Column int
	// Key is the whole key, with the agent's name, or empty.
	Key      string
	Severity Severity
	Message  string
	// Advice is lines to show below the problem, and is usually empty.
	Advice string
}

// String returns the problem as one line that is safe for a terminal:
//
//	flume.conf:7: warning: a1.sinks.k1.prot: unknown key, ignored; did you mean port?
func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	if p.Column > 0 {
		place += fmt.Sprintf(":%d", p.Column)
	}
	parts := []string{place, string(p.Severity), shorten(p.Key), p.Message}
	return console.Escape(strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": "))
}

// Log writes the warnings and notes among problems; [Load] returns the errors. Call it
// after a failed load too, because a misspelled key may explain a missing one.
func Log(log *slog.Logger, problems []Problem) {
	for _, p := range problems {
		severity := p.Severity
		p.Severity = "" // the log line has its own
		switch severity {
		case Warning:
			log.Warn(p.String())
		case Note:
			log.Info(p.String())
		case Error:
		}
	}
}

// rank sorts notes after everything else.
func (p Problem) rank() int {
	if p.Severity == Note {
		return 1
	}
	return 0
}

// shorten shortens a user's text for a message.
func shorten(text string) string {
	const longest = 200
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}

// A report collects the problems of one agent, and its differences from Flume.
type report struct {
	problems    []Problem
	differences []Difference
	// notRunByFlume are the differences that are listed first, because events will flow
	// where they did not under Flume.
	notRunByFlume []Difference
}

func (r *report) warn(at *setting, format string, args ...any) {
	r.add(at, Warning, fmt.Sprintf(format, args...), "")
}

func (r *report) fail(at *setting, format string, args ...any) {
	r.add(at, Error, fmt.Sprintf(format, args...), "")
}

func (r *report) add(at *setting, severity Severity, message, advice string) {
	r.problems = append(r.problems, Problem{
		File: at.file, Line: at.line, Column: at.column, Key: at.key, Severity: severity, Message: message, Advice: advice,
	})
}

// finish sorts the problems by file and line, and returns those that are errors.
func (r *report) finish(files []string) error {
	slices.SortFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(
			cmp.Compare(a.rank(), b.rank()),
			cmp.Compare(slices.Index(files, a.File), slices.Index(files, b.File)),
			cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key, b.Key),
			cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Message, b.Message))
	})
	r.problems = slices.Compact(r.problems)
	var errs []error
	for _, p := range r.problems {
		if p.Severity == Error {
			errs = append(errs, errors.New(p.String()))
		}
	}
	return errors.Join(errs...)
}
