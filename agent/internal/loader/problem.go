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

// A Problem is a fault in a configuration. It holds no value that came from the
// environment, a -D argument or a filter, so it is safe to log.
type Problem struct {
	// File and Line are empty for a key from [plan.Options.Properties], and Line for
	// a problem with a whole file.
	File string
	Line int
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
	parts := []string{place, string(p.Severity), clip(p.Key), p.Message}
	return console.Escape(strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": "))
}

// Log writes the warnings and notes among problems. The errors are in the error of
// [Load], and a warning may explain one, as an unknown key does a missing one.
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

// closingRank sorts notes after everything else.
func (p Problem) closingRank() int {
	if p.Severity == Note {
		return 1
	}
	return 0
}

// clip shortens a user's text for a message.
func clip(text string) string {
	const longest = 200
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}

// A report collects what there is to say of one agent.
type report struct {
	problems    []Problem
	differences []Difference
}

func (r *report) warn(at *setting, format string, args ...any) {
	r.add(at, Warning, fmt.Sprintf(format, args...))
}

func (r *report) fail(at *setting, format string, args ...any) {
	r.add(at, Error, fmt.Sprintf(format, args...))
}

func (r *report) failWithAdvice(at *setting, message, advice string) {
	r.add(at, Error, message)
	r.problems[len(r.problems)-1].Advice = advice
}

func (r *report) add(at *setting, severity Severity, message string) {
	r.problems = append(r.problems, Problem{File: at.file, Line: at.line, Key: at.key, Severity: severity, Message: message})
}

// finish returns the problems in the order of files and their lines, and an
// error that lists those that are errors.
func (r *report) finish(files []string) ([]Problem, error) {
	slices.SortFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(
			cmp.Compare(a.closingRank(), b.closingRank()),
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
	return r.problems, errors.Join(errs...)
}
