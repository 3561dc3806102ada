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
	// lookup returns the value of key. An error that wraps errNoValue keeps the
	// reference as text, and any other error fails the load.
	lookup(ctx context.Context, key string) (string, error)
}

var errNoValue = errors.New("has no value, so it is kept as literal text")

var filterTypes = component.Types[filter]{
	{Name: "env", Aliases: []string{flume + "configfilter.EnvironmentVariableConfigFilter"}, New: func() filter { return envFilter{} }},
	{Name: "external", Aliases: []string{flume + "configfilter.ExternalProcessConfigFilter"}, New: newExternalFilter},
}

type envFilter struct{ component.NoKeys }

func (envFilter) lookup(_ context.Context, key string) (string, error) {
	if text, ok := os.LookupEnv(key); ok {
		return text, nil
	}
	return "", errNoValue
}

// filterReference matches ${f['key']}, ${f["key"]} and ${f[key]}.
var filterReference = regexp.MustCompile(`\$\{([^\s${}\[\]]+)\[('[-\w]+'|"[-\w]+"|[-\w]+)\]\}`)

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
		text, err := "", errNoValue
		if f := l.filters[parts[1]]; f != nil && in.filtered {
			text, err = f.lookup(l.ctx, strings.Trim(parts[2], `'"`))
		}
		switch result := secret(text, ""); {
		case errors.Is(err, errNoValue):
			l.warn(e.setting, "%s %v", mask(shorten(reference)), err)
		case err != nil:
			l.fail(e.setting, "%s: %v", mask(shorten(reference)), err)
		case l.substituter.charge(e.setting, result):
			found = append(found, result.secrets...)
			return text
		}
		return reference
	})
	v.text = strings.TrimSpace(v.text)
	if strings.TrimSpace(e.raw) == "" {
		v.text = e.raw // a delimiter may be \t
	}
	l.values[e.setting] = value{v.text, secrets(found)}
	return l.values[e.setting]
}
