package sloghandler

import (
	"errors"
	"sync/atomic"

	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

// Stats count the records or lines that went to the fallback, by the reason.
// The copies of errors are not counted.
type Stats struct {
	Full     uint64 // the producer's buffer was full
	TooLarge uint64 // over max-event-size or [WriterOptions.MaxLineBytes]
	Closed   uint64 // the producer or its client was closed
	// Unflushed were still in memory when a flush or the producer's Close timed out.
	// After a flush the producer keeps them too, so they may yet be delivered.
	Unflushed uint64

	// FallbackErrors is how often the fallback failed too.
	FallbackErrors uint64
}

type counts struct{ full, tooLarge, closed, unflushed, fallbackErrors atomic.Uint64 }

// refused counts an error of TrySend.
func (c *counts) refused(err error) {
	switch {
	case errors.Is(err, producer.ErrFull):
		c.full.Add(1)
	case errors.Is(err, rpcclient.ErrTooLarge):
		c.tooLarge.Add(1)
	default:
		c.closed.Add(1)
	}
}

// fallbackResult counts and returns the fallback's result. Loggers ignore errors, so
// the count may be the only trace of one.
func (c *counts) fallbackResult(err error) error {
	if err != nil {
		c.fallbackErrors.Add(1)
	}
	return err
}

func (c *counts) snapshot() Stats {
	return Stats{
		Full: c.full.Load(), TooLarge: c.tooLarge.Load(), Closed: c.closed.Load(),
		Unflushed: c.unflushed.Load(), FallbackErrors: c.fallbackErrors.Load(),
	}
}
