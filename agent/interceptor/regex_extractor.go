package interceptor

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func regexExtractorType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:    "regex_extractor",
		Aliases: builderOf("RegexExtractorInterceptor"),
		Help: "Copies the groups of a regular expression's first match in the body into headers. A date that cannot be parsed is " +
			"logged and counted in `TimestampParseFailCount`." + timeoutHelp,
		New: func() component.Interceptor { return &regexExtractor{} },
	}
}

type regexExtractor struct {
	search
	names    []string
	settings config.Properties

	serializers []serializer // one for each group, from group 1
}

func (x *regexExtractor) Keys() []config.Key {
	return x.withTimeoutKeys(
		x.regexKey("regex", "The regular expression to search for.").Required(),
		config.List(&x.names, "serializers", "A name for the serializer of each group, in order.").Required(),
		config.Prefix(&x.settings, "serializers.", "Each serializer's keys. `<name>.name` is the header to set. "+
			"`<name>.type` is `default`, which copies the text, or `millis`, which reads a date by the Joda-Time "+
			"`<name>.pattern` and gives milliseconds since 1970; Flume's class names work too. `<name>.timeZone` is the "+
			"time zone of dates that name none, by default the host's zone."),
	)
}

func (x *regexExtractor) Configure(setup *component.Setup) error {
	x.prepare(setup)
	var faults []error
	unlisted := maps.Clone(x.settings)
	for _, name := range x.names {
		own := config.Properties{}
		for key, value := range x.settings {
			if rest, ok := strings.CutPrefix(key, name+"."); ok {
				own[rest] = value
				delete(unlisted, key)
			}
		}
		s, err := newSerializer(setup, "serializers."+name, own)
		x.serializers, faults = append(x.serializers, s), append(faults, err)
	}
	for _, key := range slices.Sorted(maps.Keys(unlisted)) {
		setup.Warn("serializers."+key, "has no effect, because serializers does not list its name")
	}
	if groups := x.regex.Groups(); groups < len(x.serializers) {
		setup.Warn("serializers", "lists more names than regex has groups; the extra names set no header")
		x.serializers = x.serializers[:groups]
	}
	return errors.Join(faults...)
}

func (x *regexExtractor) Intercept(e *event.Event) (bool, error) {
	var buf [32]int
	match, err := x.regex.AppendMatch(buf[:0], e.Body)
	if err != nil {
		return x.giveUp(e, err)
	}
	if len(match) == 0 {
		return true, nil
	}
	groups, size := match[2:], 0
	for i := range x.serializers {
		size += groups[2*i+1] - groups[2*i]
	}
	var values strings.Builder // one allocation for them all
	values.Grow(size)
	for i, s := range x.serializers {
		if start, end := groups[2*i], groups[2*i+1]; start >= 0 {
			values.Write(e.Body[start:end])
			s.serialize(e, headerValue(values.String()[values.Len()-(end-start):]))
		}
	}
	return true, nil
}
