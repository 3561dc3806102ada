package source

import (
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/agent/internal/javatime"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/agent/source/internal/syslog"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// syslogEvents is what the syslog sources share: how messages become events.
type syslogEvents struct {
	parser    syslog.Parser
	eventSize int
	clients   syslogClients

	logger              *slog.Logger
	invalid, incomplete *atomic.Int64
}

func (s *syslogEvents) eventKeys(defaultSize int) []config.Key {
	return []config.Key{
		config.Size(&s.eventSize, "eventSize", "Maximum size of an event. A longer message is split into several events.").
			Default(defaultSize).Min(syslog.MinLimit).Max(lines.MaxSize),
		config.Func(&s.parser.Keep, "keepFields", "Fields that stay in the body. The default is none.",
			"all, none, or any of priority, version, timestamp and hostname", syslog.ParseKeep).Word(),
		config.String(&s.clients.ipHeader, "clientIPHeader", "Name of a header for the sender's IP address.").Word(),
		config.String(&s.clients.nameHeader, "clientHostnameHeader",
			"Name of a header for the sender's host name, or its address if it has none.").Word(),
	}
}

func (s *syslogEvents) configureEvents(setup *component.Setup) {
	s.logger = setup.Log
	s.invalid = setup.Counters.Counter("InvalidMessageCount")
	s.incomplete = setup.Counters.Counter("IncompleteMessageCount")
	s.clients.resolver = net.DefaultResolver
	s.parser.Zone = time.Local
	if s.parser.Multiport {
		s.parser.Zone = time.UTC
	}
}

func (s *syslogEvents) parse(parser *syslog.Parser, events []event.Event, messages []syslog.Message) []event.Event {
	events, flagged := parser.Append(events, messages, time.Now())
	if flagged.Invalid > 0 {
		s.invalid.Add(int64(flagged.Invalid))
		s.logger.Warn("received text that is not a syslog message; storing it with the header flume.syslog.status = Invalid", "events", flagged.Invalid)
	}
	if flagged.Incomplete > 0 {
		s.incomplete.Add(int64(flagged.Incomplete))
		s.logger.Warn("syslog messages exceeded eventSize or were truncated; storing them with the header flume.syslog.status = Incomplete",
			"events", flagged.Incomplete, "eventSize", s.eventSize)
	}
	return events
}

const (
	keySyslogRegex   = "format.regex"
	keySyslogSearch  = "format.search"
	keySyslogReplace = "format.replace"
	keySyslogDate    = "format.dateFormat"
)

// syslogFormat holds the format.* keys.
type syslogFormat struct {
	pattern, search *javaregex.Regexp
	replace         string
	date            javatime.Parser
}

func (f *syslogFormat) keys() []config.Key {
	const valid = "a Java regular expression"
	return []config.Key{
		config.Func(&f.pattern, keySyslogRegex, "A custom format, tried first on each message that has a priority. "+
			"It must match the whole message, and its groups are the priority, version, time, host and body.", valid, javaregex.CompileWhole),
		config.Func(&f.search, keySyslogSearch, "A pattern to replace in the time that `format.regex` finds.", valid, javaregex.Compile),
		config.String(&f.replace, keySyslogReplace, "The replacement for `format.search`, in which $1 is a group."),
		config.Func(&f.date, keySyslogDate, "The format of the time that `format.regex` finds. The time becomes the timestamp header.", "a SimpleDateFormat pattern",
			func(pattern string) (javatime.Parser, error) {
				return javatime.NewParser(pattern, javatime.SimpleDateFormat)
			}),
	}
}

// build returns nil if no format is set.
func (f *syslogFormat) build(setup *component.Setup) (*syslog.Format, error) {
	needs := func(key string, isSet bool, other string, otherIsSet bool) {
		if isSet && !otherIsSet {
			setup.Warn(key, "has no effect without "+other)
		}
	}
	needs(keySyslogDate, f.date != nil, keySyslogRegex, f.pattern != nil)
	needs(keySyslogSearch, f.search != nil, keySyslogDate, f.date != nil)
	needs(keySyslogReplace, f.replace != "", keySyslogSearch, f.search != nil)
	if f.pattern == nil {
		return nil, nil
	}
	format := &syslog.Format{Pattern: f.pattern, Date: f.date, TimedOut: func() {
		setup.Log.Warn("format.regex or format.search timed out; treating it as no match")
	}}
	if f.search != nil {
		rewrite, err := f.search.Replacer(f.replace)
		if err != nil {
			return nil, &config.ConfigError{Key: keySyslogReplace, Value: f.replace, Err: err}
		}
		format.Rewrite = rewrite
	}
	return format, nil
}
