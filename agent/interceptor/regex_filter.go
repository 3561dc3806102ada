package interceptor

import (
	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func regexFilterType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:    "regex_filter",
		Aliases: builderOf("RegexFilteringInterceptor"),
		Help:    "Keeps, or drops, the events in whose body a regular expression finds a match." + timeoutHelp,
		New:     func() component.Interceptor { return &regexFilter{} },
	}
}

type regexFilter struct {
	search
	exclude bool
}

func (f *regexFilter) Keys() []config.Key {
	return f.withTimeoutKeys(
		f.regexKey("regex", "The regular expression to search for. If unset, every body matches."),
		config.Bool(&f.exclude, "excludeEvents", "Whether matching events are dropped. If false, only matching events are kept.").Default(false),
	)
}

func (f *regexFilter) Configure(setup *component.Setup) error {
	if f.regex == nil && f.exclude {
		setup.Warn("excludeEvents", "drops every event, because regex is not set")
	}
	f.prepare(setup)
	return nil
}

func (f *regexFilter) Intercept(e *event.Event) (bool, error) {
	if f.regex == nil {
		return !f.exclude, nil
	}
	found, err := f.regex.Match(e.Body)
	if err != nil {
		return f.giveUp(e, err)
	}
	return found != f.exclude, nil
}
