package interceptor

import (
	"github.com/google/uuid"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func uuidType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:    "uuid",
		Aliases: []string{"org.apache.flume.sink.solr.morphline.UUIDInterceptor$Builder"},
		Help:    "Sets a header to a random UUID. Flume knows it only by its class name.",
		New:     func() component.Interceptor { return &randomID{} },
	}
}

type randomID struct {
	target
	prefix string
}

func (r *randomID) Keys() []config.Key {
	return []config.Key{
		config.String(&r.header, "headerName", "Header to set.").Word().Default("id"),
		config.String(&r.prefix, "prefix", "Text to put before each UUID."),
		preserveKey(&r.preserve).Default(true),
	}
}

func (r *randomID) Intercept(e *event.Event) bool {
	if r.wants(e) {
		e.Headers.Set(r.header, r.prefix+uuid.NewString())
	}
	return true
}
