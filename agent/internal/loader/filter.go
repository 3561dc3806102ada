package loader

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"

	"example.com/millrace/agent/component"
)

// A filter supplies values that are kept out of the file.
type filter interface {
	component.Component
	// ask returns the value of key. An error that wraps errNoAnswer leaves the
	// reference as text, and any other fails the load.
	ask(ctx context.Context, key string) (string, error)
}

var errNoAnswer = errors.New("has no value, and stays as text")

var filterTypes = component.Types[filter]{
	{Name: "env", Aliases: []string{flume + "configfilter.EnvironmentVariableConfigFilter"}, New: func() filter { return envFilter{} }},
	{Name: "external", Aliases: []string{flume + "configfilter.ExternalProcessConfigFilter"}, New: func() filter { return new(externalFilter) }},
}

type envFilter struct{ component.NoKeys }

func (envFilter) ask(_ context.Context, key string) (string, error) {
	if text, ok := os.LookupEnv(key); ok {
		return text, nil
	}
	return "", errNoAnswer
}

// filterReference matches ${f['key']}, ${f["key"]} and ${f[key]}.
var filterReference = regexp.MustCompile(`\$\{([^\s${}\[\]]+)\[('[-\w]+'|"[-\w]+"|[-\w]+)\]\}`)

type question struct{ filter, key string }

type answer struct {
	text string
	err  error
}

// value returns the value of e, after substitution and filters.
func (l *loader) value(in *section, e entry) value {
	if v, ok := l.values[e.setting]; ok {
		return v
	}
	v := l.substituter.resolve(e.setting)
	mask := v.secrets.masker()
	found := []byte(v.secrets)
	v.text = filterReference.ReplaceAllStringFunc(v.text, func(reference string) string {
		parts := filterReference.FindStringSubmatch(reference)
		a := answer{err: errNoAnswer}
		if in.filtered {
			a = l.ask(question{parts[1], strings.Trim(parts[2], `'"`)})
		}
		switch {
		case errors.Is(a.err, errNoAnswer):
			l.warn(e.setting, "%s %v", mask(clip(reference)), a.err)
		case a.err != nil:
			l.fail(e.setting, "%s: %v", mask(clip(reference)), a.err)
		case l.substituter.spend(e.setting, secret(a.text, "")):
			found = append(found, secret(a.text, "").secrets...)
			return a.text
		}
		return reference
	})
	l.values[e.setting] = value{strings.TrimSpace(v.text), secrets(found)}
	return l.values[e.setting]
}

// ask puts each question to its filter only once.
func (l *loader) ask(q question) answer {
	a, asked := l.answers[q]
	if !asked {
		a.err = errNoAnswer
		if f := l.filters[q.filter]; f != nil {
			a.text, a.err = f.ask(l.ctx, q.key)
		}
		l.answers[q] = a
	}
	return a
}
