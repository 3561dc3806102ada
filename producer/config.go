package producer

import (
	"log/slog"
	"time"

	"example.com/millrace/event"
)

// The values that a [Config] has where it is zero.
const (
	DefaultMaxEvents = 100_000
	DefaultMaxBytes  = 16 << 20
	DefaultLinger    = 5 * time.Millisecond

	DefaultSpoolMaxBytes = 1 << 30
)

// Config configures a [Producer]. The zero Config is right for most programs. A
// count that is not positive means its default.
type Config struct {
	// MaxEvents is the most events in the buffer, those in flight included.
	MaxEvents int
	// MaxBytes bounds the buffer's memory. An event counts as its Size, 64 bytes
	// more, and 32 for each header. One that exceeds MaxBytes is accepted when
	// the buffer is empty.
	MaxBytes int
	// Linger is how long a batch that is not full waits for more events. If it
	// is negative, a batch leaves as soon as it can.
	Linger time.Duration
	// MaxInFlight is the most batches being delivered at once. The default, 1,
	// is the only value that keeps events in order.
	MaxInFlight int

	// SpoolDir, if set, is a directory in which events wait, so that they survive a
	// crash. It is created if necessary, and serves one producer at a time. Use
	// [Open] to learn at once whether it can be used.
	SpoolDir string
	// SpoolMaxBytes bounds the spool's files. An event that exceeds it is accepted
	// when the spool is empty. MaxEvents and MaxBytes then bound only the events
	// that are on their way to the disk.
	SpoolMaxBytes int64

	// IDHeader, if set, names a header that gives each event a unique value, the
	// same in every attempt, so that duplicates can be removed downstream. An
	// event that has the header already keeps its own value.
	IDHeader string

	// OnError is called with the client's error after each failed attempt. The
	// producer goes on trying.
	OnError func(error)
	// OnRejected takes over an event that was rejected with no reason three times in a
	// row when sent alone, and may keep it. Without OnRejected, that event is retried until
	// Close and those behind it wait. A Java agent whose channel stays full rejects good
	// events in just the same way, so OnRejected should save them. It never gets those of a
	// busy or forbidding Millrace agent.
	//
	// It also gets an oversized event: one that a Millrace agent says can never fit, or
	// that an earlier run spooled and that is over the client's max-event-size. Without
	// OnRejected, that event is kept apart and the rest are delivered. A spool keeps it for
	// the next run, and otherwise Close returns it. Such events may take MaxEvents and
	// MaxBytes, or SpoolMaxBytes, a second time. The next one is then retried, and the rest wait.
	OnRejected func(e event.Event, err error)

	// Logger gets a line when delivery starts to fail, resumes, or meets
	// rejections or a panic. The default is [slog.Default].
	Logger *slog.Logger
}

func (c Config) withDefaults() Config {
	if c.MaxEvents <= 0 {
		c.MaxEvents = DefaultMaxEvents
	}
	if c.MaxBytes <= 0 {
		c.MaxBytes = DefaultMaxBytes
	}
	if c.SpoolMaxBytes <= 0 {
		c.SpoolMaxBytes = DefaultSpoolMaxBytes
	}
	if c.Linger == 0 {
		c.Linger = DefaultLinger
	}
	c.MaxInFlight = max(c.MaxInFlight, 1)
	return c
}
