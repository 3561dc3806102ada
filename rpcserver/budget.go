package rpcserver

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"example.com/millrace/internal/rpc/wire"
)

// While a call waits for room, each other call in its lane must receive
// minProgress bytes every sweepInterval or lose its own.
const (
	sweepInterval = time.Second
	minProgress   = 32 << 10
)

// A call that waits still costs its connection's buffers. So a lane's queue
// may pass shortQueue calls only while they claim no more than queueBudgets
// times the whole budget.
const (
	shortQueue   = 64
	queueBudgets = 8
)

// A budget shares out the memory for calls among all connections.
//
// A call takes room as its bytes arrive, so unfinished calls could fill the
// budget and wait on each other for ever. Three rules prevent that. Calls are
// sorted into lanes by the size that they claim, and those unfinished in a lane
// may hold only a part of the budget, so large ones leave room for small ones.
// One call in each lane, its leader, may pass that ceiling, so one can always
// finish. And a call that stalls while others wait is cut off.
//
// Cutting off takes a second, and the next in the queue may stall too. So a
// small call passes the queue if its sender has shown that it does not stall.
type budget struct {
	limit   int
	ceiling int // for the unfinished calls of each lane

	mu       sync.Mutex // guards the fields below, and all lanes and accounts
	used     int
	handling int // the part of used that handlers will release
	lanes    [3]lane
	accounts map[*account]struct{}
	sweeper  *time.Timer // runs until a sweep finds no call waiting
}

type lane struct {
	maxClaim   int
	unfinished int
	leader     *account
	waiting    []*account // the leader first, then the smallest claims
}

func newBudget(limit int) *budget {
	return &budget{limit: limit, ceiling: limit / 8, accounts: map[*account]struct{}{}, lanes: [...]lane{
		{maxClaim: limit >> 12}, // 64 KiB by default
		{maxClaim: limit >> 7},  // 2 MiB
		{maxClaim: math.MaxInt},
	}}
}

// A sender is the connection behind an account.
type sender interface {
	claimedSize() int
	// buffered reports whether the rest of the call can be read without waiting.
	buffered() bool
	deadline() time.Time
	// The sweeper calls these two from its own goroutine.
	received() int64
	closeFor(cause error)
}

// An account is one connection's part of the budget, for its current call. It
// is a [wire.Meter].
type account struct {
	budget  *budget
	ctx     context.Context
	sender  sender
	verdict chan error // ends a wait
	whole   bool       // whether the call's last byte has arrived
	prompt  bool       // whether the last call was finished, and none has queued since

	held   int
	lane   *lane // nil unless the call is unfinished
	claim  int
	wanted int   // not zero while the call waits
	mark   int64 // bytes received at the last sweep, or -1
}

func (b *budget) open(ctx context.Context, s sender) *account {
	a := &account{budget: b, ctx: ctx, sender: s, verdict: make(chan error, 1)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

// Take waits until the call may allocate n more bytes.
func (a *account) Take(n int) error {
	b := a.budget
	b.mu.Lock()
	if !a.whole || a.lane == nil {
		a.claim = a.sender.claimedSize()
		a.whole = a.whole || a.sender.buffered()
		previous := a.lane
		a.moveTo(b.laneFor(a.claim))
		if previous != nil && previous != a.lane {
			b.admit() // to the room that the call has left
		}
	}
	l := a.lane
	if ((len(l.waiting) == 0 || l.leader == a) && b.grant(a, n)) || b.grantAhead(a, n) {
		b.mu.Unlock()
		return nil
	}
	a.wanted, a.prompt = n, false
	l.enqueue(a)
	b.admit()
	b.shed(l)
	b.mu.Unlock()

	timeout := time.NewTimer(time.Until(a.sender.deadline()))
	defer timeout.Stop()
	select {
	case err := <-a.verdict:
		return err
	case <-a.ctx.Done():
		return context.Cause(a.ctx)
	case <-timeout.C:
		return b.errExhausted("and the call waited too long for room")
	}
}

// arrived notes that the call's last byte is in, so that it cannot stall.
func (a *account) arrived() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.whole = true
}

// decoded notes that the call will take no more, and goes to the handler.
func (a *account) decoded() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.moveTo(nil)
	a.prompt = true
	b.handling += a.held
	b.admit()
}

// release gives back all that the call holds.
func (a *account) release() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := a.lane; l == nil {
		b.handling -= a.held
	} else if a.wanted > 0 {
		l.waiting = slices.DeleteFunc(l.waiting, func(other *account) bool { return other == a })
	}
	a.moveTo(nil)
	b.used -= a.held
	a.held, a.wanted, a.whole = 0, 0, false
	b.admit()
}

func (a *account) close() {
	a.release()
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	delete(a.budget.accounts, a)
}

// sweep cuts off stalled calls. It does so outside the lock, because closing a
// connection from a user's listener may block.
func (b *budget) sweep() {
	b.mu.Lock()
	stalled := b.findStalled()
	b.mu.Unlock()
	for _, s := range stalled {
		s.closeFor(b.errExhausted("and this call stalled while others waited for room"))
	}
}

// The rest of this file runs under budget.mu.

func (a *account) moveTo(next *lane) {
	if a.lane == next {
		return
	}
	if a.lane != nil {
		a.lane.unfinished -= a.held
		if a.lane.leader == a {
			a.lane.leader = nil
		}
	}
	if next != nil {
		next.unfinished += a.held
	}
	a.lane = next
}

func (b *budget) laneFor(claim int) *lane {
	i := 0
	for claim > b.lanes[i].maxClaim {
		i++
	}
	return &b.lanes[i]
}

// grant gives a its n bytes if the rules allow.
func (b *budget) grant(a *account, n int) bool {
	l, fits := a.lane, b.used+n <= b.limit
	if !fits || l.unfinished+n > b.ceiling {
		// A leader waits only for handlers that have much to release. A steady
		// flow of small calls always holds a little, and would starve it.
		if (l.leader != nil && l.leader != a) || (!fits && b.handling > b.ceiling) {
			return false
		}
		l.leader = a
	}
	b.charge(a, n)
	return true
}

// grantAhead gives a small call its n bytes out of turn, if it cannot stall or
// is unlikely to. The latter has a second ceiling, which the queue never fills.
func (b *budget) grantAhead(a *account, n int) bool {
	l := a.lane
	ahead := l == &b.lanes[0] && b.used+n <= b.limit && (a.whole || (a.prompt && l.unfinished+n <= b.ceiling+b.ceiling/4))
	if ahead {
		b.charge(a, n)
	}
	return ahead
}

func (b *budget) charge(a *account, n int) {
	a.held, a.mark = a.held+n, -1
	a.lane.unfinished += n
	b.used += n
}

// admit wakes the waiting calls that now fit, and starts the sweeper if any
// is left.
func (b *budget) admit() {
	waiting := false
	for i := range b.lanes {
		l := &b.lanes[i]
		for len(l.waiting) > 0 && b.grant(l.waiting[0], l.waiting[0].wanted) {
			// It leads even if it fits for now, or one behind it would, and make it
			// wait again for each step that its buffer grows.
			l.leader = cmp.Or(l.leader, l.waiting[0])
			l.waiting[0].endWait(nil)
			l.waiting = slices.Delete(l.waiting, 0, 1)
		}
		waiting = waiting || len(l.waiting) > 0
	}
	if waiting && b.sweeper == nil {
		b.sweeper = time.AfterFunc(0, b.sweep)
	}
}

// shed refuses the calls at the end of a queue that has grown too long.
func (b *budget) shed(l *lane) {
	var claimed int64
	for i, a := range l.waiting {
		if claimed += int64(a.claim); i >= shortQueue && claimed/queueBudgets > int64(b.limit) {
			for _, last := range l.waiting[i:] {
				last.endWait(b.errExhausted("and too many calls wait for room"))
			}
			l.waiting = slices.Delete(l.waiting, i, len(l.waiting))
			return
		}
	}
}

func (l *lane) enqueue(a *account) {
	i := slices.IndexFunc(l.waiting, func(other *account) bool {
		return l.leader == a || (l.leader != other && a.claim < other.claim)
	})
	if i < 0 {
		i = len(l.waiting)
	}
	l.waiting = slices.Insert(l.waiting, i, a)
}

func (a *account) endWait(verdict error) {
	a.wanted = 0
	a.verdict <- verdict
}

// findStalled returns the calls that hold room in a crowded lane and have all
// but stopped arriving, and schedules the next sweep.
func (b *budget) findStalled() (stalled []sender) {
	crowded := false
	for a := range b.accounts {
		received := a.sender.received()
		switch {
		case a.lane == nil || len(a.lane.waiting) == 0 || a.whole || a.wanted > 0:
			a.mark = -1
			crowded = crowded || a.wanted > 0
		case a.mark >= 0 && received-a.mark < minProgress:
			stalled = append(stalled, a.sender)
		default:
			a.mark = received
		}
	}
	if crowded {
		b.sweeper.Reset(sweepInterval)
	} else {
		b.sweeper = nil
	}
	return stalled
}

func (b *budget) errExhausted(outcome string) error {
	return &wire.LimitError{What: "bytes for all calls in hand, " + outcome, Limit: b.limit}
}
