package tail

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

// patience ends a wait that has gone wrong.
const patience = time.Minute

// run starts a follower with all its goroutines, whose poll is an hour away.
func (r *rig) run(deliver func(context.Context, Batch) error) *Follower {
	t, err := Open(r.opts, nil)
	require.NoError(r, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(r, t.Run(ctx, func(b Batch) error { return deliver(ctx, b) })) })
	r.Cleanup(func() {
		cancel()
		running.Wait()
		assert.NoError(r, t.Close())
		r.exit(t)
	})
	return t
}

// runUnbuffered is like run with a channel that is full but for each call of next.
func (r *rig) runUnbuffered() (t *Follower, next func() string) {
	r.opts.BatchSize = 1
	bodies := make(chan string)
	t = r.run(func(ctx context.Context, b Batch) error {
		select {
		case bodies <- string(b.Records[0].Body):
			b.Done(nil)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return t, func() string {
		select {
		case body := <-bodies:
			return body
		case <-time.After(patience):
			return "nothing came"
		}
	}
}

func (r *rig) await(condition func() bool) {
	require.Eventually(r, condition, patience, time.Millisecond)
}

// savedPosition returns the furthest that a new process would find.
func (r *rig) savedPosition() (pos int64) {
	found, _ := (&store{path: r.opts.PositionFile, log: r.opts.Log}).load() // a failure gives 0
	for _, s := range found.Files {
		pos = max(pos, s.Pos)
	}
	return pos
}

func TestChangesAreNoticedBetweenPolls(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.Groups = append(r.opts.Groups, r.group("deep", "top/**/logs", narrow), r.group("late", "x/y", narrow))
	r.write("a.log", "")
	r.write("elsewhere/target", "")
	r.link("link.log", "elsewhere/target")
	_, next := r.runUnbuffered()
	for _, name := range []string{"a.log", "a.log", "new.log", "link.log", "top/a/b/logs/c.log", "top/a/logs/c.log", "x/y/z.log"} {
		r.add(name, name+"\n")
		require.Equal(t, name, next())
	}
	r.rename("a.log", "a.old")
	r.add("a.old", "renamed\n")
	require.Equal(t, "renamed", next())
	r.rename("elsewhere/target", "elsewhere/target.1")
	r.add("elsewhere/target", "rotated\n")
	require.Equal(t, "rotated", next())
	r.write("elsewhere/target.2.gz", gzipped("unseen\n"))
	require.Equal(t, "unseen", next())
}

func TestFilesAreOpenedAndPositionsSavedWhileTheChannelIsFull(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\ntwo\n")
	follower, next := r.runUnbuffered()
	require.Equal(t, "one", next())
	r.await(func() bool { return r.savedPosition() == 4 })

	r.write("job.log", "brief\n")
	r.await(func() bool {
		follower.mu.Lock()
		defer follower.mu.Unlock()
		return len(follower.open) == 2
	})
	r.remove("job.log")
	require.Equal(t, []string{"two", "brief"}, []string{next(), next()})
}

func TestADeletedStateDirectoryIsMadeAgain(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.PositionFile, r.opts.ExportInterval = r.path("state/positions.json"), 10*time.Millisecond
	r.write("a.log", "one\n")
	_, next := r.runUnbuffered()
	require.Equal(t, "one", next())
	r.await(func() bool { return r.savedPosition() == 4 })
	r.rename("state", "removed")
	r.await(func() bool { return r.savedPosition() == 4 })
}

func TestAPanicOnAnyGoroutineIsReported(t *testing.T) {
	r := newRig(t, narrow)
	panics := make(chan *component.PanicError, 5)
	r.opts.Goroutines.OnPanic(func(p *component.PanicError) { panics <- p })
	follower, _ := r.runUnbuffered()
	follower.mu.Lock()
	follower.unsafe.add(nil)
	follower.mu.Unlock()
	follower.unsaved.Send()
	assert.Contains(t, string((<-panics).Stack), "saveLoop")

	follower.mu.Lock() // which the panic has not left locked
	defer follower.mu.Unlock()
	clear(follower.unsafe)
}
