package interceptor

import (
	"maps"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javatime"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// A serializer sets a header from one of regex_extractor's groups.
type serializer interface {
	component.Component
	serialize(e *event.Event, group string)
}

// newSerializer builds the serializer whose keys, props, are under prefix.
func newSerializer(setup *component.Setup, prefix string, props config.Properties) (serializer, error) {
	types := component.Types[serializer]{
		{
			Name: "default", Aliases: []string{flumePackage + "RegexExtractorInterceptorPassThroughSerializer"},
			New: func() serializer { return &passThrough{} },
		},
		{
			Name: "millis", Aliases: []string{flumePackage + "RegexExtractorInterceptorMillisSerializer"},
			New: func() serializer { return &millis{} },
		},
	}
	typeName := "default"
	if written, ok := props.Lookup("type"); ok {
		typeName = config.TrimComment(written)
	}
	if _, err := types.Find(prefix+".type", typeName); err != nil { // Nested's error would name prefix, not prefix.type
		return nil, err
	}
	maps.DeleteFunc(props, func(key, _ string) bool { return strings.EqualFold(key, "type") })
	return component.Nested(setup, types, prefix, typeName, props)
}

func headerNameKey(dst *string) config.Key {
	return config.String(dst, "name", "Header to set.").Word().Required()
}

type passThrough struct{ header string }

func (p *passThrough) Keys() []config.Key { return []config.Key{headerNameKey(&p.header)} }

func (p *passThrough) serialize(e *event.Event, group string) { e.Headers.Set(p.header, group) }

type millis struct{ dateHeader }

func (m *millis) Keys() []config.Key {
	return []config.Key{
		headerNameKey(&m.header),
		config.Func(&m.parse, "pattern", "Format of the dates.", "a Joda-Time pattern such as yyyy-MM-dd HH:mm",
			func(pattern string) (javatime.Parser, error) { return javatime.NewParser(pattern, javatime.Joda) }).Required(),
		m.zoneKey(),
	}
}

func (m *millis) Configure(setup *component.Setup) error {
	m.prepare(setup)
	return nil
}

func (m *millis) serialize(e *event.Event, group string) { m.set(e, group) }
