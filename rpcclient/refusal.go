package rpcclient

import (
	"errors"
	"slices"

	"example.com/millrace/internal/rpc/wire"
)

// The kinds of refusal that a Millrace agent gives. An error that wraps one of them also
// wraps [ErrRejected]. A Java agent gives no kind.
var (
	// ErrBusy means that the agent has no space now, and that the same events may be
	// stored later.
	ErrBusy = wire.ErrBusy
	// ErrNeverFits means that the agent can never store one event. The client has
	// already split the batch to find it: see [NeverFits].
	ErrNeverFits = wire.ErrNeverFits
	// ErrForbidden means that the agent refuses this sender. It says nothing against
	// the events.
	ErrForbidden = wire.ErrForbidden
)

// Reason returns the text that an agent sent with the first refusal in err, or "" if it
// sent none. The text is the agent's own, so quote it before showing it.
func Reason(err error) string {
	var rejection *wire.RejectedError
	if errors.As(err, &rejection) {
		return rejection.Reason
	}
	return ""
}

// NeverFits reports whether err blames one event, the first that was not delivered:
// every host that was tried refused it alone, with [ErrNeverFits]. The events after it
// can be sent again. It is false if any host failed in another way, and so might take
// that event later.
func NeverFits(err error) bool {
	var failure *DeliveryError
	if !errors.As(err, &failure) || failure.Err != nil || len(failure.Hosts) == 0 {
		return false
	}
	return !slices.ContainsFunc(failure.Hosts, func(host *HostError) bool {
		if errors.As(host.Err, new(*DeliveryError)) {
			return !NeverFits(host.Err)
		}
		return !errors.Is(host.Err, ErrNeverFits)
	})
}
