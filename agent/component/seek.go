package component

// A Seeker is a source that keeps a position in each of its inputs, such as files or
// partitions, and lets an operator move one with "millrace source rewind" and "skip".
//
// Its methods may be called at any time, on any goroutine, and fail unless the source is
// running. They return the positions before and after, in the input's own unit.
type Seeker interface {
	// Rewind makes the source read input again from its beginning.
	Rewind(input string) (from, to int64, err error)
	// Skip makes the source read only what is added to input from now on. It reports what
	// it passes over with [Health.ReportLoss].
	Skip(input string) (from, to int64, err error)
}
