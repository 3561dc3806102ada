package rpcclient

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/hostselector"
	"example.com/millrace/internal/rpc/transport"
)

// Causes that [errors.Is] finds in a [*DeliveryError]. A timeout of the
// client's own is [os.ErrDeadlineExceeded].
var (
	// ErrClosed means that the client was closed before or during the call.
	ErrClosed = transport.ErrClosed
	// ErrRejected means that an agent responded, but not with OK.
	ErrRejected = transport.ErrRejected
	// ErrTooLarge means that an event is over [KeyMaxEventSize]. Nothing of its
	// batch is sent.
	ErrTooLarge = errors.New("event too large")
)

// A ConfigError names a wrong property, its value, and what would be valid.
type ConfigError = config.ConfigError

// A DeliveryError says how far a call got, and why it got no further.
type DeliveryError struct {
	// Delivered is the number of events, from the first, that are stored.
	Delivered int
	// InDoubt is the number of events after those that may be stored too,
	// because they were written and got no response. The rest are not stored.
	// With routing by key, it reaches to the last event that any host may hold.
	InDoubt int
	// Outcomes has the outcome of each event, if the call was routed by key. It is
	// nil otherwise. [DeliveryError.Outcome] works in both cases.
	Outcomes []Outcome
	// Hosts has the last failure of each host that was tried for those events,
	// together with the one that left them in doubt.
	Hosts []*HostError
	// Err is what ended the call, unless it ran out of hosts to try: the
	// context's error, ErrClosed or ErrTooLarge.
	Err error
}

// An Outcome is what became of one event of a call that failed.
type Outcome int

const (
	// NotStored means that no agent holds the event.
	NotStored Outcome = iota
	// InDoubt means that the event was written and got no response.
	InDoubt
	// Stored means that an agent holds the event.
	Stored
)

// String returns "not stored", "in doubt" or "stored".
func (o Outcome) String() string {
	switch o {
	case Stored:
		return "stored"
	case InDoubt:
		return "in doubt"
	default:
		return "not stored"
	}
}

func (o Outcome) unstored() bool { return o != Stored }

// Outcome returns what became of the event at index i of the call.
func (e *DeliveryError) Outcome(i int) Outcome {
	switch {
	case i < len(e.Outcomes):
		return e.Outcomes[i]
	case i < e.Delivered:
		return Stored
	case i < e.Delivered+e.InDoubt:
		return InDoubt
	default:
		return NotStored
	}
}

// Remaining returns, in a new slice, those of the call's events that are not known
// to be stored. Sending them again keeps each key's order.
func (e *DeliveryError) Remaining(events []event.Event) []event.Event {
	var remaining []event.Event
	for i := range events {
		if e.Outcome(i).unstored() {
			remaining = append(remaining, events[i])
		}
	}
	return remaining
}

// addHost adds a failure, in place of an earlier one of the same host. If that one
// left events in doubt, it stays as part of the new one.
func (e *DeliveryError) addHost(failure *HostError) {
	i := slices.IndexFunc(e.Hosts, func(earlier *HostError) bool { return earlier.Host == failure.Host })
	if i >= 0 {
		if cause := e.Hosts[i].causeOfDoubt; cause != nil && failure.causeOfDoubt == nil {
			failure.Err, failure.causeOfDoubt = transport.AfterDoubt(cause, failure.Err), cause
		}
		e.Hosts = slices.Delete(e.Hosts, i, i+1)
	}
	e.Hosts = append(e.Hosts, failure)
}

func (e *DeliveryError) Error() string {
	var causes []string
	if e.Err != nil && !slices.ContainsFunc(e.Hosts, func(host *HostError) bool { return errors.Is(host, e.Err) }) {
		causes = append(causes, e.Err.Error())
	}
	for _, host := range e.Hosts {
		causes = append(causes, host.Error())
	}
	return fmt.Sprintf("rpcclient: sending events (%s): %s", e.summary(), strings.Join(causes, "; "))
}

func (e *DeliveryError) summary() string {
	stored, inDoubt, which := e.Delivered, e.InDoubt, "the next"
	if e.Outcomes != nil {
		counts := map[Outcome]int{}
		for _, outcome := range e.Outcomes {
			counts[outcome]++
		}
		stored, inDoubt, which = counts[Stored], counts[InDoubt], "another"
	}
	switch {
	case inDoubt > 0:
		return fmt.Sprintf("%d stored, and perhaps %s %d", stored, which, inDoubt)
	case stored > 0:
		return fmt.Sprintf("%d stored", stored)
	default:
		return "none stored"
	}
}

// Unwrap returns Err, if there is one, and each host's error.
func (e *DeliveryError) Unwrap() []error {
	causes := make([]error, 0, len(e.Hosts)+1)
	if e.Err != nil {
		causes = append(causes, e.Err)
	}
	for _, host := range e.Hosts {
		causes = append(causes, host)
	}
	return causes
}

// Permanent reports whether the same call must fail again: the client is
// closed, an event is too large, or each host tried has a wrong certificate, is
// clearly not a Flume source of this kind, or gave [ErrForbidden] or [ErrNeverFits].
func (e *DeliveryError) Permanent() bool {
	if e.Err != nil {
		return errors.Is(e.Err, ErrClosed) || errors.Is(e.Err, ErrTooLarge)
	}
	return len(e.Hosts) > 0 && !slices.ContainsFunc(e.Hosts, func(host *HostError) bool {
		var nested *DeliveryError
		if errors.As(host.Err, &nested) {
			return !nested.Permanent()
		}
		return !transport.Permanent(host.Err) && !errors.Is(host.Err, ErrClosed)
	})
}

// A HostError is the failure of one host.
type HostError struct {
	Host hostselector.HostInfo
	Err  error

	causeOfDoubt error // the failure that left events in doubt, if one did
}

func (e *HostError) Error() string { return e.Host.String() + ": " + e.Err.Error() }

// Unwrap returns Err.
func (e *HostError) Unwrap() error { return e.Err }
