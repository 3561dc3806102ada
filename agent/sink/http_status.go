package sink

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const (
	prefixRollback = "rollback."
	prefixBackoff  = "backoff."
)

// A statusPolicy says what the sink does after each HTTP status.
type statusPolicy struct{ rollback, backoff statusRule }

func (p *statusPolicy) keys() []config.Key {
	const codes = "The same for one code, such as `404`, or one class, such as `4XX`. A code overrides its class."
	const counted = "every committed event is counted"
	return []config.Key{
		p.rollback.fallbackKey("defaultRollback",
			"Whether an event is posted again after a response other than 2xx. If not, it goes to the dead-letter file. "+
				"If unset, it is true except for 400, 409, 413 and 422."),
		config.Prefix(&p.rollback.written, prefixRollback, codes),
		p.backoff.fallbackKey("defaultBackoff",
			"Whether the sink pauses after a response other than 2xx. If not, the event is posted three times before the sink fails. "+
				"If unset, it is true except for 400, 409, 413 and 422."),
		config.Prefix(&p.backoff.written, prefixBackoff, codes),
		config.Unused("defaultIncrementMetrics", counted),
		config.Unused("incrementMetrics.", counted),
	}
}

func (p *statusPolicy) configure(setup *component.Setup) error {
	return errors.Join(p.rollback.parse(setup, prefixRollback), p.backoff.parse(setup, prefixBackoff))
}

// An action is what becomes of an event after a response.
type action int

const (
	commit action = iota
	rollBack
	deadLetter  // because a key says so
	refuseEvent // dead-letter it once the server has accepted another
)

// of does not apply the default keys to a 2xx: defaultRollback = true would post it for ever.
func (p *statusPolicy) of(response httpResponse) (_ action, backoff bool) {
	status := response.status
	rollback, isSet := p.rollback.of(status, !isSuccess(status))
	var a action
	switch {
	case rollback:
		a = rollBack
	case isSuccess(status):
		a = commit
	case isSet:
		a = deadLetter
	case isAboutEvent(response):
		a = refuseEvent
	default:
		a = rollBack
	}
	backoff, isSet = p.backoff.of(status, a != commit)
	if !isSet {
		backoff = a == rollBack || a == deadLetter
	}
	return a, backoff
}

// isAboutEvent reports whether the response is about the body, which is all that
// differs between requests.
func isAboutEvent(response httpResponse) bool {
	switch response.status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity:
		return true
	case http.StatusRequestEntityTooLarge:
		return response.retryAfter == 0 // otherwise the limit is temporary
	}
	return false
}

// A statusRule maps statuses to true or false.
type statusRule struct {
	fallback  string // "true", "false", or empty if unset
	written   config.Properties
	overrides map[string]bool // by code, or by class in upper case
}

func (r *statusRule) fallbackKey(name, help string) config.Key {
	return config.Enum(&r.fallback, name, help, config.Choice("true"), config.Choice("false"))
}

var codeOrClass = regexp.MustCompile(`^[1-9](\d\d|XX)$`)

func (r *statusRule) parse(setup *component.Setup, prefix string) error {
	r.overrides = map[string]bool{}
	spellings := map[string]config.Properties{}
	for _, written := range slices.Sorted(maps.Keys(r.written)) {
		code := strings.ToUpper(written)
		if !codeOrClass.MatchString(code) {
			setup.Warn(prefix+written, "ignored: it names neither a code, such as 404, nor a class, such as 4XX")
			continue
		}
		if spellings[code] == nil {
			spellings[code] = config.Properties{}
		}
		spellings[code][prefix+written] = r.written[written]
	}
	var errs []error
	for _, code := range slices.Sorted(maps.Keys(spellings)) {
		var value bool
		warnings, err := config.Bind(spellings[code], []config.Key{config.Bool(&value, prefix+code, "").Required()})
		for _, w := range warnings {
			setup.Warn(w.Key, w.Message)
		}
		r.overrides[code], errs = value, append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *statusRule) of(status int, useFallback bool) (value, isSet bool) {
	code := strconv.Itoa(status)
	for _, name := range []string{code, code[:1] + "XX"} {
		if value, ok := r.overrides[name]; ok {
			return value, true
		}
	}
	if useFallback && r.fallback != "" {
		return r.fallback == "true", true
	}
	return false, false
}

func isSuccess(status int) bool { return status/100 == 2 }
