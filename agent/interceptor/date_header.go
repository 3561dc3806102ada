package interceptor

import (
	"cmp"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javatime"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// A dateHeader is a header that gets a date from the body, in milliseconds.
type dateHeader struct {
	header string
	parse  javatime.Parser
	zone   *time.Location

	log      *slog.Logger
	failures *atomic.Int64
}

func (d *dateHeader) zoneKey() config.Key {
	return config.Func(&d.zone, "timeZone", "Time zone for dates that do not include one. The default is the host's zone.",
		"a zone such as UTC, Asia/Shanghai or +08:00", javatime.Zone).Word()
}

func (d *dateHeader) prepare(setup *component.Setup) {
	d.zone, d.log, d.failures = cmp.Or(d.zone, time.Local), setup.Log, setup.Counters.Counter("TimestampParseFailCount")
}

func (d *dateHeader) set(e *event.Event, text string) {
	t, err := d.parse(text, d.zone)
	if err != nil {
		d.fail(err)
		return
	}
	e.Headers.Set(d.header, strconv.FormatInt(t.UnixMilli(), 10))
}

func (d *dateHeader) fail(err error) {
	d.failures.Add(1)
	d.log.Warn("cannot parse the date in an event; leaving the header unchanged", "header", d.header, "error", err)
}
