package sink

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/httpsink"
	"example.com/millrace/config"
	"example.com/millrace/internal/pace"
)

const (
	prefixRollback = "rollback."
	prefixBackoff  = "backoff."
)

// A statusPolicy says what the sink does after each HTTP status.
type statusPolicy struct {
	rollback, backoff statusRule

	mu     sync.Mutex
	pauses pace.Linear // after responses for which the backoff keys are true
}

func (p *statusPolicy) keys() []config.Key {
	const codes = "Overrides the default above for one status code, such as `404`, or one class, such as `4XX`. A code overrides its class."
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
	p.pauses = pace.Linear{Step: time.Second, Longest: 5 * time.Second}
	return errors.Join(p.rollback.parse(setup, prefixRollback), p.backoff.parse(setup, prefixBackoff))
}

// apply overrides the usual result of a response with the keys. The default keys do not
// apply to a 2xx: defaultRollback = true would post it forever.
func (p *statusPolicy) apply(r *httpsink.Response, result httpsink.Result) httpsink.Result {
	blamesEvent := result.Outcome == httpsink.Refused || result.Outcome == httpsink.TooLarge
	rollback, isSet := p.rollback.of(r.Status, !r.IsSuccess())
	switch {
	case rollback && result.Err == nil:
		result = httpsink.Result{Outcome: httpsink.Failed, Err: fmt.Errorf("a rollback setting treats this status as a failure: %w", r.StatusError(string(r.Body)))}
	case rollback:
		result.Outcome = httpsink.Failed
	case !isSet || r.IsSuccess():
	case blamesEvent && r.Events > 1:
		return result // the key is for the bad event, which splitting will find
	default:
		result.Outcome = httpsink.Discarded
	}

	backoff, isSet := p.backoff.of(r.Status, result.Outcome != httpsink.Accepted)
	if !isSet {
		backoff = result.Outcome == httpsink.Failed || result.Outcome == httpsink.Discarded
	}
	// After a failure the agent backs off, so the sink need not.
	result.Pause = p.nextPause(backoff && result.Outcome != httpsink.Failed)
	if result.Outcome == httpsink.Failed && !backoff {
		result.Outcome = httpsink.Busy
	}
	return result
}

func (p *statusPolicy) nextPause(backoff bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if backoff {
		return p.pauses.NextBackOff()
	}
	p.pauses.Reset()
	return 0
}

// A statusRule maps statuses to true or false.
type statusRule struct {
	fallback  string // "true", "false", or empty if unset
	written   config.Properties
	overrides map[string]*bool // by code, or by class in upper case
}

func (r *statusRule) fallbackKey(name, help string) config.Key {
	return config.Enum(&r.fallback, name, help, config.Choice("true"), config.Choice("false"))
}

var codeOrClass = regexp.MustCompile(`^[1-9](\d\d|XX)$`)

func (r *statusRule) parse(setup *component.Setup, prefix string) error {
	r.overrides = map[string]*bool{}
	props := config.Properties{}
	var keys []config.Key
	for _, written := range slices.Sorted(maps.Keys(r.written)) {
		code := strings.ToUpper(written)
		if !codeOrClass.MatchString(code) {
			setup.Warn(prefix+written, "ignored: it names neither a code, such as 404, nor a class, such as 4XX")
			continue
		}
		props[prefix+written] = r.written[written]
		if r.overrides[code] == nil {
			r.overrides[code] = new(bool)
			keys = append(keys, config.Bool(r.overrides[code], prefix+code, "").Required())
		}
	}
	warnings, err := config.Bind(props, keys)
	for _, w := range warnings {
		setup.Warn(w.Key, w.Message)
	}
	return err
}

func (r *statusRule) of(status int, useFallback bool) (value, isSet bool) {
	code := strconv.Itoa(status)
	if override := cmp.Or(r.overrides[code], r.overrides[code[:1]+"XX"]); override != nil {
		return *override, true
	}
	if useFallback && r.fallback != "" {
		return r.fallback == "true", true
	}
	return false, false
}
