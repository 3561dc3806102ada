// Package logqueue keeps a blocked log, such as a full pipe, from blocking those who
// write to it.
//
// While the log keeps up, a call returns once its line is written, so that lines
// keep their order and a crash loses none. When it does not, lines wait in a bounded
// queue, and the oldest are dropped and counted.
package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/millrace/agent/component"
)

const (
	capacity = 1000 // lines

	// callerTimeout is how long a caller waits for its line. After that, callers do not
	// wait again until the queue has emptied.
	callerTimeout = 200 * time.Millisecond
	// blockedAfter is how long a write must last to raise the log_blocked condition.
	blockedAfter = time.Second
	flushTimeout = time.Second
	// reportInterval keeps the reports of dropped lines from filling a slow log.
	reportInterval = time.Second
)

// A Queue writes lines in order, on a goroutine that lasts only while there are some.
// It is safe for concurrent use.
type Queue struct {
	reports slog.Handler // takes the line that says how many were dropped

	mu         sync.Mutex // guards the fields below
	lines      []line
	emptied    chan struct{} // nil while the goroutine is not running
	behind     bool          // whether a caller has timed out since the queue was empty
	writeBegan time.Time
	abandoned  bool // whether a Flush has timed out during this write
	dropped    int64
	reported   int64 // how many of the dropped lines have been reported
	reportedAt time.Time
}

type line struct {
	write func() error
	done  chan struct{}
}

// add queues a line, and waits for it unless the log is behind.
func (q *Queue) add(write func() error) {
	l := line{write: write, done: make(chan struct{})}
	behind := q.push(l)
	if behind {
		return
	}
	select {
	case <-l.done:
	case <-time.After(callerTimeout):
		q.mu.Lock()
		defer q.mu.Unlock()
		q.behind = q.emptied != nil
	}
}

func (q *Queue) push(l line) (behind bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == capacity {
		q.removeOldest() // keep the newest, which say how the program ended
		q.dropped++
	}
	q.lines = append(q.lines, l)
	if q.emptied == nil {
		q.emptied, q.writeBegan = make(chan struct{}), time.Now()
		go q.writeAll()
	}
	return q.behind
}

func (q *Queue) removeOldest() line {
	oldest := q.lines[0]
	q.lines[0], q.lines = line{}, q.lines[1:]
	return oldest
}

func (q *Queue) writeAll() {
	for l, ok := q.next(); ok; l, ok = q.next() {
		q.reportDropped()
		if !succeeds(l.write) {
			q.mu.Lock()
			q.dropped++
			q.mu.Unlock()
		}
		close(l.done)
	}
}

// next reports false when the queue is empty, and the goroutine must end.
func (q *Queue) next() (line, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.writeBegan, q.abandoned = time.Now(), false
	if len(q.lines) > 0 {
		return q.removeOldest(), true
	}
	close(q.emptied)
	q.emptied, q.behind = nil, false
	return line{}, false
}

func (q *Queue) reportDropped() {
	q.mu.Lock()
	count := q.dropped - q.reported
	due := count > 0 && (len(q.lines) == 0 || time.Since(q.reportedAt) >= reportInterval)
	q.mu.Unlock()
	if !due {
		return
	}
	record := slog.NewRecord(time.Now(), slog.LevelError, "log lines were dropped while the log was blocked or failing", 0)
	record.AddAttrs(slog.Int64("lines", count))
	written := succeeds(func() error {
		if !q.reports.Enabled(context.Background(), record.Level) {
			return nil
		}
		return q.reports.Handle(context.Background(), record)
	})
	if written {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.reported, q.reportedAt = q.reported+count, time.Now()
	}
}

// succeeds treats a panic in the program's handler as a failed write.
func succeeds(write func() error) (ok bool) {
	defer func() { _ = recover() }()
	return write() == nil
}

// Flush waits until the queue is empty, but for no more than a second.
func (q *Queue) Flush() {
	q.mu.Lock()
	emptied, abandoned := q.emptied, q.abandoned
	q.mu.Unlock()
	if emptied == nil || abandoned {
		return
	}
	select {
	case <-emptied:
	case <-time.After(flushTimeout):
		q.mu.Lock()
		defer q.mu.Unlock()
		q.abandoned = true
	}
}

// Dropped returns how many lines were dropped, or failed to be written.
func (q *Queue) Dropped() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dropped
}

// Conditions returns log_blocked while the log is blocked, and otherwise nothing.
func (q *Queue) Conditions() []component.Condition {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.emptied == nil || time.Since(q.writeBegan) < blockedAfter {
		return nil
	}
	return []component.Condition{{
		Kind: "log_blocked", Severity: component.Degraded, Since: q.writeBegan, Summary: "the log is blocked",
		NextStep: "Check the program or the disk that takes the agent's standard error.",
	}}
}
