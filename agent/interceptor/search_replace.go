package interceptor

import (
	"golang.org/x/text/encoding"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/charset"
	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func searchReplaceType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:    "search_replace",
		Aliases: builderOf("SearchAndReplaceInterceptor"),
		Help: "Replaces every match of a regular expression in the body. A body with no match is untouched. A replacement that " +
			"names a missing group is an error in the configuration." + timeoutHelp,
		Differences: new(searchReplace).unlike().All,
		New:         func() component.Interceptor { return &searchReplace{} },
	}
}

type searchReplace struct {
	search
	replacement string

	replacer *javaregex.Replacer
	charset  encoding.Encoding // nil for UTF-8
}

func (s *searchReplace) Keys() []config.Key {
	return s.withTimeoutKeys(
		s.regexKey("searchPattern", "What to replace.").Required(),
		config.String(&s.replacement, "replaceString", "What replaces it. `$1` and `${name}` are groups, and a backslash escapes."),
		charset.Key(&s.charset, "charset", "Character set of the bodies."),
	)
}

func (s *searchReplace) Configure(setup *component.Setup) (err error) {
	s.prepare(setup)
	if s.charset != nil {
		_, err = s.charset.NewEncoder().String(s.replacement)
	}
	if err == nil {
		s.replacer, err = s.regex.Replacer(s.replacement)
	}
	if err != nil {
		return &config.ConfigError{Key: "replaceString", Value: s.replacement, Err: err}
	}
	return nil
}

func (s *searchReplace) Intercept(e *event.Event) (bool, error) {
	// Neither conversion can fail: each substitutes for what it cannot convert.
	text := e.Body
	if s.charset != nil {
		text, _ = s.charset.NewDecoder().Bytes(text)
	}
	replaced, err := s.replacer.ReplaceAll(text)
	if err != nil {
		return s.timedOut(e)
	}
	if replaced != nil {
		if s.charset != nil {
			replaced, _ = encoding.ReplaceUnsupported(s.charset.NewEncoder()).Bytes(replaced)
		}
		e.Body = replaced
	}
	return true, nil
}
