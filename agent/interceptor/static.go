package interceptor

import (
	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func staticType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:    "static",
		Aliases: builderOf("StaticInterceptor"),
		Help:    "Sets a header to a fixed value. An empty `value` counts as unset, where Flume sets an empty header.",
		New:     func() component.Interceptor { return &static{} },
	}
}

type static struct {
	target
	value string
}

func (s *static) Keys() []config.Key {
	return []config.Key{
		config.String(&s.header, "key", "Header to set.").Word().Default("key"),
		config.String(&s.value, "value", "Value of the header.").Default("value"),
		preserveKey(&s.preserve).Default(true),
	}
}

func (s *static) Intercept(e *event.Event) (bool, error) {
	if s.wants(e) {
		s.give(e, s.value)
	}
	return true, nil
}
