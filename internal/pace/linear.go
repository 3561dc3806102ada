package pace

import "time"

// Linear is a backoff that grows by Step each time, up to Longest, as Flume's polling does.
type Linear struct {
	Step, Longest time.Duration
	last          time.Duration
}

// NextBackOff returns the next delay.
func (b *Linear) NextBackOff() time.Duration {
	b.last = min(b.last+b.Step, b.Longest)
	return b.last
}

// Reset makes the next delay the first again.
func (b *Linear) Reset() { b.last = 0 }
