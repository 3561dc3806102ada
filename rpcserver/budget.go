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

// While a call waits for memory, each other call in its size class must receive
// minProgress bytes every stallCheckInterval, or its connection is closed.
const (
	stallCheckInterval = time.Second
	minProgress        = 32 << 10
)

// A call that waits still holds its connection's buffers. So a size class's queue may
// exceed shortQueue calls only while their claimed sizes add up to no more than
// queueBudgets times the whole budget.
const (
	shortQueue   = 64
	queueBudgets = 8
)

// A budget divides the memory for calls among all connections.
//
// A call takes memory as its bytes arrive, so unfinished calls could fill the budget
// and deadlock. Three rules prevent that:
//
//   - Calls are put in classes by the size that they claim. The unfinished calls of
//     a class have a ceiling, so large calls leave memory for small ones.
//   - One call in each class, its leader, may exceed that ceiling, so one can
//     always finish.
//   - A call that stalls while others wait has its connection closed.
//
// Detecting a stall takes a second, and the next call in the queue may stall too. So a
// small call skips the queue if its sender has shown that it does not stall.
type budget struct {
	limit   int
	ceiling int // for the unfinished calls of each class

	mu         sync.Mutex // guards the fields below, and all classes and accounts
	used       int
	handling   int // the part of used that handlers will release
	classes    [3]sizeClass
	accounts   map[*account]struct{}
	stallTimer *time.Timer // runs until a check finds no call waiting
}

type sizeClass struct {
	maxClaim   int
	unfinished int
	leader     *account
	waiting    []*account // the leader first, then the smallest claims
}

func newBudget(limit int) *budget {
	return &budget{limit: limit, ceiling: limit / 8, accounts: map[*account]struct{}{}, classes: [...]sizeClass{
		{maxClaim: limit >> 12}, // 64 KiB by default
		{maxClaim: limit >> 7},  // 2 MiB
		{maxClaim: math.MaxInt},
	}}
}

// An account is one connection's part of the budget, for its current call. It
// is a [wire.Meter].
type account struct {
	budget   *budget
	conn     *conn
	result   chan error // ends a wait
	complete bool       // whether the call's last byte has arrived
	trusted  bool       // whether the last call was finished, and none has queued since

	held         int
	class        *sizeClass // nil unless the call is unfinished
	claim        int
	wanted       int   // not zero while the call waits
	lastReceived int64 // bytes received at the last stall check, or -1
}

func (b *budget) open(c *conn) *account {
	a := &account{budget: b, conn: c, result: make(chan error, 1)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

// Take waits until the call may allocate n more bytes.
func (a *account) Take(n int) error {
	b := a.budget
	b.mu.Lock()
	if !a.complete || a.class == nil {
		a.claim = a.conn.frames.Claimed()
		a.complete = a.complete || a.conn.frames.Buffered()
		previous := a.class
		a.moveTo(b.classFor(a.claim))
		if previous != nil && previous != a.class {
			b.admit() // the previous class has more space now
		}
	}
	class := a.class
	isNext := len(class.waiting) == 0 || class.leader == a
	granted := (isNext && b.grant(a, n)) || b.grantAhead(a, n)
	if granted {
		b.mu.Unlock()
		return nil
	}
	a.wanted, a.trusted = n, false
	class.enqueue(a)
	b.admit()
	b.shed(class)
	b.mu.Unlock()

	timeout := time.NewTimer(time.Until(a.conn.link.Limit()))
	defer timeout.Stop()
	select {
	case err := <-a.result:
		return err
	case <-a.conn.ctx.Done():
		return context.Cause(a.conn.ctx)
	case <-timeout.C:
		return b.errExhausted("the call timed out waiting for memory")
	}
}

// arrived records that the call's last byte is in, so that it cannot stall.
func (a *account) arrived() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.complete = true
}

// decoded records that the call needs no more memory, and goes to the handler.
func (a *account) decoded() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.moveTo(nil)
	a.trusted = true
	b.handling += a.held
	b.admit()
}

// release gives back all that the call holds.
func (a *account) release() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if class := a.class; class == nil { // it was decoded
		b.handling -= a.held
	} else if a.wanted > 0 {
		class.waiting = slices.DeleteFunc(class.waiting, func(other *account) bool { return other == a })
	}
	a.moveTo(nil)
	b.used -= a.held
	a.held, a.wanted, a.complete = 0, 0, false
	b.admit()
}

func (a *account) close() {
	a.release()
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	delete(a.budget.accounts, a)
}

// closeStalled closes the connections of stalled calls. It does so outside the lock, because closing a
// connection from a user's listener may block.
func (b *budget) closeStalled() {
	b.mu.Lock()
	stalled := b.findStalled()
	b.mu.Unlock()
	for _, c := range stalled {
		c.closeFor(b.errExhausted("the call stalled while others waited for memory"))
	}
}

// The rest of this file runs under budget.mu.

func (a *account) moveTo(next *sizeClass) {
	if a.class == next {
		return
	}
	if a.class != nil {
		a.class.unfinished -= a.held
		if a.class.leader == a {
			a.class.leader = nil
		}
	}
	if next != nil {
		next.unfinished += a.held
	}
	a.class = next
}

func (b *budget) classFor(claim int) *sizeClass {
	i := 0
	for claim > b.classes[i].maxClaim {
		i++
	}
	return &b.classes[i]
}

// grant reserves n bytes for a, if the rules allow.
func (b *budget) grant(a *account, n int) bool {
	class, fits := a.class, b.used+n <= b.limit
	if !fits || class.unfinished+n > b.ceiling {
		// A leader waits only for handlers that have much to release. A steady
		// flow of small calls always holds a little, and would starve it.
		if (class.leader != nil && class.leader != a) || (!fits && b.handling > b.ceiling) {
			return false
		}
		class.leader = a
	}
	b.charge(a, n)
	return true
}

// grantAhead lets a small call skip the queue, if all of it has arrived or its sender is
// trusted. Trusted senders have a higher ceiling, which queued calls never reach.
func (b *budget) grantAhead(a *account, n int) bool {
	class := a.class
	ahead := class == &b.classes[0] && b.used+n <= b.limit && (a.complete || (a.trusted && class.unfinished+n <= b.ceiling+b.ceiling/4))
	if ahead {
		b.charge(a, n)
	}
	return ahead
}

func (b *budget) charge(a *account, n int) {
	a.held, a.lastReceived = a.held+n, -1
	a.class.unfinished += n
	b.used += n
}

// admit wakes the waiting calls that now fit, and starts the stall check if any
// is left.
func (b *budget) admit() {
	waiting := false
	for i := range b.classes {
		class := &b.classes[i]
		for len(class.waiting) > 0 && b.grant(class.waiting[0], class.waiting[0].wanted) {
			// It becomes the leader even if it fits for now. Otherwise a later call would,
			// and this one would wait again each time that its buffer grows.
			class.leader = cmp.Or(class.leader, class.waiting[0])
			class.waiting[0].endWait(nil)
			class.waiting = slices.Delete(class.waiting, 0, 1)
		}
		waiting = waiting || len(class.waiting) > 0
	}
	if waiting && b.stallTimer == nil {
		b.stallTimer = time.AfterFunc(0, b.closeStalled)
	}
}

// shed refuses the calls at the end of a queue that has grown too long.
func (b *budget) shed(class *sizeClass) {
	var claimed int64
	for i, a := range class.waiting {
		claimed += int64(a.claim)
		if i >= shortQueue && claimed/queueBudgets > int64(b.limit) {
			for _, last := range class.waiting[i:] {
				last.endWait(b.errExhausted("too many calls are waiting for memory"))
			}
			class.waiting = slices.Delete(class.waiting, i, len(class.waiting))
			return
		}
	}
}

func (c *sizeClass) enqueue(a *account) {
	i := slices.IndexFunc(c.waiting, func(other *account) bool {
		return c.leader == a || (c.leader != other && a.claim < other.claim)
	})
	if i < 0 {
		i = len(c.waiting)
	}
	c.waiting = slices.Insert(c.waiting, i, a)
}

func (a *account) endWait(result error) {
	a.wanted = 0
	a.result <- result
}

// findStalled returns the calls that have nearly stopped arriving while others of their
// class wait, and schedules the next check.
func (b *budget) findStalled() (stalled []*conn) {
	contended := false
	for a := range b.accounts {
		received := a.conn.link.Received()
		switch {
		case a.class == nil || len(a.class.waiting) == 0 || a.complete || a.wanted > 0:
			a.lastReceived = -1
			contended = contended || a.wanted > 0
		case a.lastReceived >= 0 && received-a.lastReceived < minProgress:
			stalled = append(stalled, a.conn)
		default:
			a.lastReceived = received
		}
	}
	if contended {
		b.stallTimer.Reset(stallCheckInterval)
	} else {
		b.stallTimer = nil
	}
	return stalled
}

func (b *budget) errExhausted(reason string) error {
	return &wire.LimitError{What: "bytes for all calls in flight: " + reason, Limit: b.limit, Temporary: true}
}
