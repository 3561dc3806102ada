package rpcclient

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/config"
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
	InDoubt int
	// Hosts has the last failure of each host that was tried for those events.
	Hosts []*HostError
	// Err is what ended the call, unless it ran out of hosts to try: the
	// context's error, ErrClosed or ErrTooLarge.
	Err error
}

func (e *DeliveryError) Error() string {
	var causes []string
	if e.Err != nil && !slices.ContainsFunc(e.Hosts, func(host *HostError) bool { return errors.Is(host, e.Err) }) {
		causes = append(causes, e.Err.Error())
	}
	for _, host := range e.Hosts {
		causes = append(causes, host.Error())
	}
	progress := fmt.Sprintf("%d stored", e.Delivered)
	if e.Delivered == 0 {
		progress = "none stored"
	}
	if e.InDoubt > 0 {
		progress = fmt.Sprintf("%d stored, and perhaps the next %d", e.Delivered, e.InDoubt)
	}
	return fmt.Sprintf("rpcclient: sending events (%s): %s", progress, strings.Join(causes, "; "))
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
// closed, an event is too large, or each host tried has a wrong certificate or
// is clearly not a Flume source of this kind.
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
}

func (e *HostError) Error() string { return e.Host.String() + ": " + e.Err.Error() }

// Unwrap returns Err.
func (e *HostError) Unwrap() error { return e.Err }
