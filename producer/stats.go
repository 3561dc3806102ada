package producer

import "time"

// Stats are a snapshot of a producer. At any time, Accepted and Recovered add up
// to the sum of Buffered, Stored, GivenUp, Unsent and Damaged.
type Stats struct {
	Buffered      int // events waiting or in flight, those in the spool included
	BufferedBytes int // the size of those in memory, counted as for [Config.MaxBytes]

	// Fill is how full the buffer or the spool is, from 0 to 1, by its nearest limit.
	Fill float64
	// OldestAge is how long the oldest buffered event has waited, or zero. With a
	// spool it may be too high by a second or 3%, and events of an earlier run count
	// from the last write to their file.
	OldestAge time.Duration
	// Failing is whether the last attempt to deliver, or to use the spool, failed.
	Failing bool

	Accepted uint64 // events for which a send returned nil
	Refused  uint64 // events for which it returned an error
	Stored   uint64 // events that an agent acknowledged
	Retried  uint64 // events sent again, once for each further attempt
	GivenUp  uint64 // events that went to [Config.OnRejected], or were kept apart as oversized
	Unsent   uint64 // other events that Close returned in an [*UnsentError]
	Failures uint64 // attempts that ended in an error

	Recovered  uint64 // events that an earlier run left in the spool
	Damaged    uint64 // events that could not be read back from it
	SpoolBytes int64  // the size of its segments
}

// Stats returns the producer's counts since it was made.
func (p *Producer) Stats() Stats {
	s := p.queue.stats()
	s.Buffered = int(s.Accepted + s.Recovered - s.Stored - s.GivenUp - s.Unsent - s.Damaged)
	s.Refused, s.Retried, s.Failures = p.refused.Load(), p.retried.Load(), p.failures.Load()
	s.Failing = p.openErr != nil || p.failure() != nil
	return s
}
