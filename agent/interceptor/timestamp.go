package interceptor

import (
	"strconv"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func timestampType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:    "timestamp",
		Aliases: builderOf("TimestampInterceptor"),
		Help:    "Sets a header to the current time, in milliseconds since 1970.",
		New:     func() component.Interceptor { return &timestamp{} },
	}
}

type timestamp struct {
	target
	latest atomic.Pointer[stamp] // the events of one millisecond share their text
}

type stamp struct {
	millis int64
	text   string
}

func (t *timestamp) Keys() []config.Key {
	return []config.Key{
		config.String(&t.header, "headerName", "Header to set.").Word().Default("timestamp"),
		preserveKey(&t.preserve).Default(false),
	}
}

func (t *timestamp) Intercept(e *event.Event) (bool, error) {
	if t.wants(e) {
		now, latest := time.Now().UnixMilli(), t.latest.Load()
		if latest == nil || latest.millis != now {
			latest = &stamp{now, strconv.FormatInt(now, 10)}
			t.latest.Store(latest)
		}
		t.give(e, latest.text)
	}
	return true, nil
}
