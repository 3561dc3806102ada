package bucketpath

import "time"

// A runCache holds the text of a template's runs for the most recent time
// intervals. It holds several, since events of a few buckets often arrive mixed.
type runCache struct {
	resolution int64 // seconds
	intervals  [8]interval
	oldest     int
	text       []byte
}

// An interval is the range of Unix seconds [from, to) in which the runs' text is constant.
type interval struct {
	from, to int64
	runs     [][]byte
}

// runsAt returns the text of each run for a second since 1970.
func (t *Template) runsAt(second int64) [][]byte {
	c := &t.cache
	for i := range c.intervals {
		if s := &c.intervals[i]; s.from <= second && second < s.to {
			return s.runs
		}
	}
	s := &c.intervals[c.oldest]
	c.oldest = (c.oldest + 1) % len(c.intervals)
	if s.runs == nil {
		s.runs = make([][]byte, len(t.runs))
	}
	local := time.Unix(second, 0).In(t.opts.Zone)
	s.from, s.to = intervalAround(local, c.resolution)
	rounded := roundDown(local, t.opts.RoundUnit, t.opts.RoundValue)
	for i, run := range t.runs {
		s.runs[i] = t.appendRun(s.runs[i][:0], run, rounded)
	}
	return s.runs
}

// intervalAround returns the interval of that resolution that contains t, shortened
// where the zone's offset changes.
func intervalAround(t time.Time, resolution int64) (from, to int64) {
	_, offset := t.Zone()
	from = t.Unix() - ((t.Unix()+int64(offset))%resolution+resolution)%resolution
	to = from + resolution
	start, end := t.ZoneBounds()
	if !start.IsZero() {
		from = max(from, start.Unix())
	}
	if !end.IsZero() {
		to = min(to, end.Unix())
	}
	return from, to
}

func (t *Template) appendRun(dst []byte, run []piece, at time.Time) []byte {
	for _, p := range run {
		switch p.kind {
		case date: // %c has colons
			t.cache.text = p.field.append(t.cache.text[:0], at)
			dst = t.appendValue(dst, string(t.cache.text))
		case host: // an IPv6 address has colons too
			dst = t.appendValue(dst, p.host())
		default:
			dst = append(dst, p.text...)
		}
	}
	return dst
}
