package interceptor

import (
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func removeHeaderType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:    "remove_header",
		Aliases: builderOf("RemoveHeaderInterceptor"),
		Help:    "Removes the headers that any of `withName`, `fromList` and `matching` names." + timeoutHelp,
		New:     func() component.Interceptor { return &removeHeader{} },
	}
}

type removeHeader struct {
	search
	withName, fromList, separator string
	names                         []string
}

func (r *removeHeader) Keys() []config.Key {
	return r.withTimeoutKeys(
		config.String(&r.withName, "withName", "A header to remove.").Word(),
		config.String(&r.fromList, "fromList", "Headers to remove."),
		config.String(&r.separator, "fromListSeparator", "Regular expression that separates the names in `fromList`.").Default(`\s*,\s*`),
		config.Func(&r.regex, "matching", "Removes each header whose whole name matches.", validRegex, javaregex.CompileWhole),
	)
}

func (r *removeHeader) Configure(setup *component.Setup) error {
	separator, err := javaregex.Compile(r.separator)
	if err == nil {
		r.names, err = separator.Split(r.fromList)
	}
	if err != nil {
		return &config.ConfigError{Key: "fromListSeparator", Value: r.separator, Err: err, Want: validRegex}
	}
	if r.withName != "" {
		r.names = append(r.names, r.withName)
	}
	if len(r.names) == 0 && r.regex == nil {
		setup.Warn("withName", "is not set, and neither is fromList or matching, so no header is removed")
	}
	r.prepare(setup)
	return nil
}

func (r *removeHeader) Intercept(e *event.Event) (bool, error) {
	// The sender chooses how many headers there are, so they share one timeout. Reading
	// the clock would cost more than a few short searches.
	const headersBeforeClock = 16
	var deadline time.Time
	if r.regex != nil && (r.regex.Backtracks() || len(e.Headers) > headersBeforeClock) {
		deadline = time.Now().Add(r.timeout)
	}
	var failure error
	e.Headers = slices.DeleteFunc(e.Headers, func(h event.Header) (remove bool) {
		switch {
		case slices.Contains(r.names, h.Key):
			return true
		case r.regex == nil, failure != nil:
		case !deadline.IsZero() && time.Now().After(deadline):
			failure = javaregex.ErrTimeout
		default:
			remove, failure = r.regex.MatchString(h.Key)
		}
		return remove
	})
	if failure != nil {
		return r.giveUp(e, failure)
	}
	return true, nil
}
