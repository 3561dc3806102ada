package producer

// Stats are a snapshot of a producer. At any time, Accepted is the sum of
// Buffered, Stored, GivenUp and Unsent.
type Stats struct {
	Buffered      int // events waiting or in flight
	BufferedBytes int // what they count against [Config.MaxBytes]

	Accepted uint64 // events for which a send returned nil
	Refused  uint64 // events for which it returned an error
	Stored   uint64 // events that an agent acknowledged
	Retried  uint64 // events sent again, once for each further attempt
	GivenUp  uint64 // events that went to [Config.OnRejected]
	Unsent   uint64 // events that Close handed back
	Failures uint64 // attempts that ended in an error
}

// Stats returns the producer's counts since it was made.
func (p *Producer) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}
