package channel

import (
	"sync"
	"time"
)

// An aged store reports roughly when its oldest event was put, or zero if it is empty.
type aged interface{ Oldest() time.Time }

// ages tracks a channel's open stores, to find its oldest event. It does not use the
// queue's lock, so that a status request never waits for a disk read.
type ages struct{ stores sync.Map }

func (a *ages) watch(s aged)  { a.stores.Store(s, nil) }
func (a *ages) forget(s aged) { a.stores.Delete(s) }

func (a *ages) oldest() (oldest time.Time) {
	for s := range a.stores.Range {
		if at := s.(aged).Oldest(); !at.IsZero() && (oldest.IsZero() || at.Before(oldest)) {
			oldest = at
		}
	}
	return oldest
}
