package producer

import "time"

// arrivalInterval is the least time between two arrivals, which keeps their memory
// small during a long outage.
const arrivalInterval = time.Second

// An arrival is the time at which a spool accepted the event with some number. It
// stands for the later events too, up to the next arrival.
type arrival struct {
	number uint64
	time   time.Time
}

// noteArrival records when the events from number on were accepted. s.mu is held.
func (s *spoolQueue) noteArrival(number uint64, at time.Time) {
	if n := len(s.arrivals); n > 0 && at.Sub(s.arrivals[n-1].time) < arrivalInterval {
		return
	}
	s.arrivals = append(s.arrivals, arrival{number, at})
	s.forgetArrivalsBefore(s.oldestNumber())
}

// forgetArrivalsBefore makes the first arrival the one that stands for number.
func (s *spoolQueue) forgetArrivalsBefore(number uint64) {
	for len(s.arrivals) > 1 && s.arrivals[1].number <= number {
		s.arrivals = s.arrivals[1:]
	}
}

// oldestNumber returns the number of the first undelivered event in the log, or s.end.
// s.mu is held.
func (s *spoolQueue) oldestNumber() uint64 {
	s.loaded.mu.Lock()
	defer s.loaded.mu.Unlock()
	for b := range s.loaded.batches {
		return b.first
	}
	return s.reader.next
}

// oldestAge returns [Stats.OldestAge]. s.mu is held.
func (s *spoolQueue) oldestAge() time.Duration {
	if oldest := s.oldestNumber(); oldest < s.end && s.diskSpace.events > 0 {
		s.forgetArrivalsBefore(oldest)
		return time.Since(s.arrivals[0].time)
	}
	if unwritten := s.writer.groups; len(unwritten) > 0 {
		return time.Since(unwritten[0].started)
	}
	return 0
}
