package interceptor

import (
	"log/slog"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const (
	validRegex    = "a Java regular expression"
	timeoutHeader = "regexTimeout"
	timeoutHelp   = " An event on which the expression times out, or needs too much memory, goes to the dead-letter file, and is " +
		"counted in `RegexTimeoutCount`."
)

// A search is an interceptor's regular expression, and what to do when it takes
// too much time or memory.
type search struct {
	regex         *javaregex.Regexp
	timeout       time.Duration
	dropOnTimeout string // "true", "false" or unset

	name     string
	log      *slog.Logger
	timeouts *atomic.Int64
}

func (s *search) regexKey(name, help string) *config.Setting[*javaregex.Regexp] {
	return config.Func(&s.regex, name, help, validRegex, javaregex.Compile)
}

// withTimeoutKeys returns an interceptor's own keys and those of its search.
func (s *search) withTimeoutKeys(own ...config.Key) []config.Key {
	return append(own,
		config.Duration(&s.timeout, "regexTimeout", "Time limit for matching one event, if the expression needs backtracking.").
			Default(javaregex.DefaultTimeout).Min(time.Millisecond).Max(time.Hour),
		config.Enum(&s.dropOnTimeout, "dropOnTimeout", "If unset, an event that times out or needs too much memory goes to the dead-letter "+
			"file. With true it is dropped. With false it is kept unchanged, including any secrets that the expression should remove, and gets the header `"+timeoutHeader+"`.",
			config.Choice("true"), config.Choice("false")),
	)
}

func (s *search) prepare(setup *component.Setup) {
	s.name, s.log, s.timeouts = setup.Name, setup.Log, setup.Counters.Counter("RegexTimeoutCount")
	if s.regex != nil {
		s.regex.SetTimeout(s.timeout)
	}
}

// giveUp counts a search that failed with cause, and decides what happens to the
// event. By default it is dead-lettered, because the expression may be meant to remove secrets.
func (s *search) giveUp(e *event.Event, cause error) (keep bool, err error) {
	s.timeouts.Add(1)
	s.log.Warn("a regular expression exceeded its time or memory limit; simplify it, or raise regexTimeout if it timed out",
		"error", cause, "bytes", len(e.Body), "dropped", s.dropOnTimeout == "true")
	switch s.dropOnTimeout {
	case "true":
		return false, nil
	case "false":
		e.Headers.Set(timeoutHeader, s.name)
		return true, nil
	}
	return false, cause
}
