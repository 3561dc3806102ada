package httpsink

// A search sizes a batch's requests so as to find the events that its destination refuses.
//
// It halves a refused request. After a bad event, the next request has twice as many events
// as were accepted since the previous bad one. So a rare bad event costs a few requests, and
// a batch full of them costs one small request each, where plain bisection would send every
// event many times.
type search struct {
	window int // the most events in the next request
	span   int // how many of the first pending events are known to include a bad one
	good   int // events accepted since the last bad one
}

// narrow is called after the refusal of several events. blamed is a position among them, from 1, or 0.
func (s *search) narrow(events, blamed int) {
	s.span, s.window = events, (events+1)/2
	if blamed > 0 && blamed <= events {
		s.span, s.window = blamed, max(1, blamed-1)
	}
}

func (s *search) accepted(events int) {
	s.good += events
	s.span = max(0, s.span-events)
	if s.span > 0 {
		s.window = (s.span + 1) / 2
	} else {
		s.window = max(s.window, 2*s.good)
	}
}

// found is called after the refusal of an event that needs no more searching.
func (s *search) found() { *s = search{window: max(1, 2*s.good)} }
