package expression

import (
	"errors"
	"strings"
	"time"

	"example.com/millrace/agent/internal/javatime"
)

// zone reads an optional time zone. The default is the host's, as in Java.
func (c *call) zone() *time.Location {
	if !c.hasMore() {
		return time.Local
	}
	zone, err := javatime.Zone(c.text())
	c.check(err)
	return zone
}

func toDuration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		panic(errors.New("the value is not a duration such as 1h30m"))
	}
	return d
}

func parseTime(c *call) operation {
	read, err := javatime.ParserOf(c.text())
	c.check(err)
	zone := c.zone()
	return withText(func(text string) time.Time { return must(read(text, zone)).In(zone) })
}

// formatTime also takes milliseconds since 1970, which is what headers hold.
func formatTime(c *call) operation {
	write, err := timeWriter(c.text())
	c.check(err)
	zone := c.zone()
	readMillis := must(javatime.ParserOf("millis"))
	return func(_ *Env, v any) any {
		t, ok := v.(time.Time)
		if !ok {
			t = must(readMillis(textOf(v), zone))
		}
		return write(t.In(zone))
	}
}

func timeWriter(format string) (func(time.Time) any, error) {
	switch strings.ToLower(format) {
	case "millis":
		return func(t time.Time) any { return int(t.UnixMilli()) }, nil
	case "seconds":
		return func(t time.Time) any { return int(t.Unix()) }, nil
	case "rfc3339":
		return func(t time.Time) any { return t.Format(time.RFC3339Nano) }, nil
	}
	formatter, err := javatime.NewFormatter(format)
	return func(t time.Time) any { return formatter.Format(t) }, err
}
