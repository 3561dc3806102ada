package syslog

import (
	"time"

	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/agent/internal/javatime"
)

// A Format is a custom message format.
type Format struct {
	// Pattern has up to five groups: priority, version, time, host and body.
	Pattern *javaregex.Regexp
	// Rewrite, if set, changes the time before Date reads it.
	Rewrite *javaregex.Replacer
	// Date reads the time. Without it there is no timestamp header.
	Date javatime.Parser
	// TimedOut is called when a pattern times out, which counts as no match.
	TimedOut func()
}

func (c *Format) read(text []byte, f *fields) bool {
	match, err := c.Pattern.Find(text)
	if err != nil {
		c.TimedOut()
	}
	match = match[min(2, len(match)):]
	for i, field := range [...]*[]byte{&f.priority, &f.version, &f.time, &f.host, &f.body} {
		if 2*i < len(match) && match[2*i] >= 0 {
			*field = text[match[2*i]:match[2*i+1]]
		}
	}
	return match != nil
}

func (c *Format) time(text []byte, zone *time.Location) (time.Time, bool) {
	if c.Date == nil {
		return time.Time{}, false
	}
	if c.Rewrite != nil {
		rewritten, err := c.Rewrite.ReplaceAll(text)
		if err != nil {
			c.TimedOut()
		}
		if rewritten != nil {
			text = rewritten
		}
	}
	t, err := c.Date(string(text), zone)
	return t, err == nil
}
