package supervisor

import (
	"context"
	"errors"
	"time"

	"example.com/millrace/agent/internal/lifecycle"
)

var errChannelPanicked = errors.New("closed after a panic")

// closeBroken closes the channels that have panicked. What uses them stops first,
// so that no reservation or transaction outlives the state that it was made in.
func (f *flow) closeBroken(ctx context.Context, s schedule) {
	broken := where(f.channels, (*channel).IsBroken)
	affected := f.usersOf(broken...)
	affected.channels = broken
	err := errors.Join(errChannelPanicked, affected.shutdown(ctx, s, nil))
	if ctx.Err() != nil {
		return
	}
	for _, c := range broken {
		c.ReopenLater(err)
	}
}

// reopenChannels tries the closed channels whose backoff has ended.
func (f *flow) reopenChannels(ctx context.Context) {
	for _, c := range f.closedChannels() {
		if time.Now().Before(c.ReopenAt()) || ctx.Err() != nil {
			continue
		}
		c.Restarts.Add(1)
		if err := c.Open(ctx); err != nil {
			c.ReopenLater(err)
		}
	}
}

// nextReopen fires when reopenChannels has work to do.
func (f *flow) nextReopen() <-chan time.Time {
	var first time.Time
	for _, c := range f.closedChannels() {
		first = lifecycle.Earlier(first, c.ReopenAt())
	}
	return lifecycle.At(first)
}
