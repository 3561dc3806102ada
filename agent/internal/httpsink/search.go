package httpsink

// A search sizes a batch's requests so as to find the events that its destination refuses.
//
// It halves a refused request. After a bad event it goes by how many good ones came before
// it. So a rare bad event costs a few requests, and a batch full of them costs one small
// request each, where plain bisection would send every event many times.
type search struct {
	window   int // the most events in the next request
	suspects int // how many of the first pending events are known to include a bad one
	good     int // events accepted since the last bad one
}

// narrow follows the refusal of several events. blamed is a position among them, from 1, or 0.
func (s *search) narrow(events, blamed int) {
	s.suspects, s.window = events, (events+1)/2
	if blamed > 0 && blamed <= events {
		s.suspects, s.window = blamed, max(1, blamed-1)
	}
}

func (s *search) accepted(events int) {
	s.good += events
	s.suspects = max(0, s.suspects-events)
	if s.suspects > 0 {
		s.window = (s.suspects + 1) / 2
	} else {
		s.window = max(s.window, 2*s.good)
	}
}

// found follows the refusal of an event that needs no more searching.
func (s *search) found() { *s = search{window: max(1, 2*s.good)} }
