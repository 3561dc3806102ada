package rpcclient

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cenkalti/backoff/v4"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/transport"
	"example.com/millrace/internal/rpc/wire"
)

// A keyedDelivery is one call of a client that routes by key. It is reused, so that
// a call that succeeds allocates nothing.
//
// It works in rounds. A round divides the pending events among the hosts, and sends
// the parts at the same time, each in order. What a lost host did not store is pending
// in the next round, which begins only when every part has ended. So all the
// unstored events of a key are always in one part, and none overtakes another.
type keyedDelivery struct {
	router *router

	// The call.
	ctx      context.Context
	method   wire.Method
	events   []event.Event
	keyless  uint64 // stands for the key of the events that have none
	outcomes []Outcome
	pending  []int // positions in events
	lost     []*host
	failures []partFailure

	// The round. The parts match the hosts, though more may be kept.
	attempts int // in the rounds before it
	hosts    []*host
	parts    []*part
	sending  sync.WaitGroup
}

// A part is the events of one round for one host.
type part struct {
	host      *host
	events    []event.Event
	positions []int // of those events in the call
	// outcome counts from the first event. It has no error if the part was stored, or if
	// it stopped before an attempt.
	outcome  outcome
	panicked any
	// sendInBackground is kept, because a go statement with arguments allocates.
	sendInBackground func()
}

// A partFailure is the failure of a host, and the events that it left unstored.
type partFailure struct {
	err       *HostError
	positions []int
}

func (k *keyedDelivery) run(ctx context.Context, method wire.Method, events []event.Event) error {
	k.ctx, k.method, k.events, k.keyless = ctx, method, events, k.router.keylessCalls.Add(1)
	defer k.reset()
	k.outcomes = append(k.outcomes[:0], make([]Outcome, len(events))...)
	k.resetPending()

	var retry backoff.BackOff
	limit := k.router.maxAttempts
	for k.attempts = 0; (limit == 0 || k.attempts < limit) && k.router.interruption(ctx) == nil; {
		k.chooseHosts()
		if len(k.pending) == 0 || len(k.hosts) == 0 {
			if limit == 0 { // each host gets one attempt
				break
			}
			retry, k.lost = k.router.backOff(ctx, retry), nil
			k.resetPending()
			continue
		}
		k.divide()
		k.sendParts()
		wasAttempt := k.collect()
		if wasAttempt {
			k.attempts++
		}
		if !slices.ContainsFunc(k.outcomes, Outcome.unstored) {
			return nil
		}
	}
	return k.failure()
}

// reset drops every reference to the caller's memory.
func (k *keyedDelivery) reset() {
	k.ctx, k.events, k.lost, k.failures = nil, nil, nil, nil
}

// resetPending makes every event pending that is not known to be stored.
func (k *keyedDelivery) resetPending() {
	k.pending = k.pending[:0]
	for i, outcome := range k.outcomes {
		if outcome.unstored() {
			k.pending = append(k.pending, i)
		}
	}
}

// chooseHosts picks the hosts of the next round, of which there may be none.
// As under any selector, those that are down are tried when no other is left.
func (k *keyedDelivery) chooseHosts() {
	isLost := func(h *host) bool { return slices.Contains(k.lost, h) }
	k.hosts = slices.DeleteFunc(k.router.selector.AppendReachable(k.hosts[:0]), isLost)
	if len(k.hosts) == 0 {
		k.hosts = slices.DeleteFunc(append(k.hosts, k.router.hosts()...), isLost)
	}
}

// divide moves the pending events into the parts of their hosts.
func (k *keyedDelivery) divide() {
	for len(k.parts) < len(k.hosts) {
		k.parts = append(k.parts, k.newPart())
	}
	for i, h := range k.hosts {
		k.parts[i].host = h
	}
	for _, position := range k.pending {
		e := &k.events[position]
		p := k.parts[owner(k.hashKey(e), k.hosts)]
		p.events, p.positions = append(p.events, *e), append(p.positions, position)
	}
	k.pending = k.pending[:0]
}

func (k *keyedDelivery) hashKey(e *event.Event) uint64 {
	if key, ok := e.Headers.Get(k.router.hashHeader); ok {
		return hashText(key)
	}
	k.router.warnOfMissingKey()
	return k.keyless
}

func (k *keyedDelivery) newPart() *part {
	p := new(part)
	p.sendInBackground = func() {
		defer k.sending.Done()
		defer func() { p.panicked = recover() }()
		k.send(p)
	}
	return p
}

// sendParts returns when every part has ended. One is sent on the caller's goroutine.
func (k *keyedDelivery) sendParts() {
	defer k.sending.Wait()
	var own *part
	for _, p := range k.parts {
		switch {
		case len(p.events) == 0:
		case own == nil:
			own = p
		default:
			k.sending.Add(1)
			go p.sendInBackground()
		}
	}
	k.send(own)
}

// send makes one attempt for each chunk of p, until one fails or the host is removed.
func (k *keyedDelivery) send(p *part) {
	r := k.router
	for p.outcome.delivered < len(p.events) && r.interruption(k.ctx) == nil {
		a, ok := r.selector.Begin(p.host)
		if !ok {
			return
		}
		c := r.nextChunk(p.events[p.outcome.delivered:])
		o := r.try(k.ctx, a, transport.Request{Method: k.method, Events: c.events, Size: c.encoded}, c.size, k.attempts)
		p.outcome.delivered += o.delivered
		if o.delivered < len(c.events) && !errors.Is(o.err, transport.ErrMoved) {
			p.outcome.inDoubt, p.outcome.err = o.inDoubt, o.err
			return
		}
	}
}

// collect records the outcomes of a round, and empties its parts. It reports whether
// the round counts as an attempt, which it does not if only hosts that have been
// replaced failed.
func (k *keyedDelivery) collect() (wasAttempt bool) {
	for _, p := range k.parts[:len(k.hosts)] {
		if p.panicked != nil {
			panic(p.panicked) // from a hook or a child, and the caller may expect to recover it
		}
		o := p.outcome
		stored, rest := p.positions[:o.delivered], p.positions[o.delivered:]
		for _, position := range stored {
			k.outcomes[position] = Stored
		}
		for _, position := range rest[:o.inDoubt] {
			k.outcomes[position] = InDoubt
		}
		if o.err != nil {
			k.failures = append(k.failures, partFailure{o.failureOf(p.host), slices.Clone(rest)})
		}
		if len(rest) > 0 {
			replaced := o.err == nil || p.host.retired.Load() // no attempt is made once it is gone
			wasAttempt = wasAttempt || !replaced
			if replaced || losesKeys(o.err) {
				k.lost, k.pending = append(k.lost, p.host), append(k.pending, rest...)
			}
		}
		clear(p.events)
		p.host, p.events, p.positions, p.outcome = nil, p.events[:0], p.positions[:0], outcome{}
	}
	slices.Sort(k.pending)
	return wasAttempt
}

// losesKeys reports whether a host that failed with err gives up its keys. One that
// refuses events is there, and still has the earlier events of those keys to pass on.
func losesKeys(err error) bool { return !errors.Is(err, ErrRejected) && !errors.Is(err, ErrTooLarge) }

func (k *keyedDelivery) failure() error {
	delivered := slices.IndexFunc(k.outcomes, Outcome.unstored)
	failure := &DeliveryError{Delivered: delivered, Outcomes: slices.Clone(k.outcomes), Err: k.router.interruption(k.ctx)}
	for i, outcome := range k.outcomes[delivered:] {
		if outcome != NotStored {
			failure.InDoubt = i + 1
		}
	}
	// A host can fail twice, for different keys. The failure for the first unstored event
	// must be the one that is kept, or NeverFits might blame that event for another.
	var forFirst []*HostError
	for _, f := range k.failures {
		switch {
		case slices.Contains(f.positions, delivered):
			forFirst = append(forFirst, f.err)
		case slices.ContainsFunc(f.positions, func(position int) bool { return k.outcomes[position].unstored() }):
			failure.addHost(f.err)
		}
	}
	for _, err := range forFirst {
		failure.addHost(err)
	}
	return failure
}

func (r *router) warnOfMissingKey() {
	if !r.warnedOfMissingKey.Load() && !r.warnedOfMissingKey.Swap(true) {
		r.log.Warn("rpcclient: an event lacks the header that "+KeyHashHeader+" names; such events go to any host", "header", r.hashHeader)
	}
}
