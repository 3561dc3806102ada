package interceptor

import (
	"bytes"
	"errors"
	"unicode/utf8"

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
			"names a missing group is an error in the configuration. Replacing may add at most 64 MiB to a body." + timeoutHelp,
		New: func() component.Interceptor { return &searchReplace{} },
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
		s.regexKey("searchPattern", "The regular expression to replace.").Required(),
		config.String(&s.replacement, "replaceString", "The replacement text. `$1` and `${name}` are groups, and a backslash escapes."),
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

var errNotInCharset = errors.New("the body is not valid in the configured charset, so rewriting it would corrupt it")

func (s *searchReplace) Intercept(e *event.Event) (keep bool, err error) {
	text := e.Body
	if s.charset != nil {
		text, _ = s.charset.NewDecoder().Bytes(text) // invalid bytes become U+FFFD
	}
	replaced, err := s.replacer.ReplaceAll(text)
	if err != nil {
		return s.giveUp(e, err)
	}
	if replaced == nil {
		return true, nil
	}
	if s.charset != nil {
		if replaced, err = s.encode(replaced, text, e.Body); err != nil {
			return false, err
		}
	}
	e.Body = replaced
	return true, nil
}

// encode converts replaced, which was made from text, the decoded form of body.
func (s *searchReplace) encode(replaced, text, body []byte) ([]byte, error) {
	if bytes.ContainsRune(replaced, utf8.RuneError) && bytes.ContainsRune(text, utf8.RuneError) {
		// Some charsets can hold U+FFFD itself.
		again, err := s.charset.NewEncoder().Bytes(text)
		if err != nil || !bytes.HasSuffix(again, body) { // the encoder may add a byte order mark
			return nil, errNotInCharset
		}
	}
	encoded, err := s.charset.NewEncoder().Bytes(replaced)
	if err != nil {
		return nil, errNotInCharset
	}
	return encoded, nil
}
