package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const backlog = oneLine + "channels.c.capacity = 50000\n"

func (r *rig) timeStop() (time.Duration, error) {
	began := time.Now()
	err := r.stop()
	return time.Since(began), err
}

func TestAStopDrainsASlowSink(t *testing.T) {
	bubble(t, backlog, func(t *testing.T, r *rig) {
		r.fake("k").onWrite.set(taking(8 * time.Millisecond))
		r.start()
		r.put(numbers(50000)...)
		took, err := r.timeStop()
		require.NoError(t, err)
		assert.Equal(t, 4*time.Second, took)
		assert.Equal(t, numbers(50000), r.fake("k").bodies())
		assert.NoDirExists(t, filepath.Join(r.ownDir(), "channels", "c"))
	})
}

func TestWhatAStopCannotDrainIsDeliveredAfterTheNextStart(t *testing.T) {
	for name, tc := range map[string]struct {
		write func(context.Context, []event.Event) error
		took  time.Duration
		saved string
	}{
		"dead sink":     {func(context.Context, []event.Event) error { return errDown }, 0, "events=50000"},
		"too slow sink": {taking(2 * time.Second), 5 * time.Second, "events=49800"},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, backlog, func(t *testing.T, r *rig) {
				r.fake("k").onWrite.set(tc.write)
				r.start()
				r.put(numbers(50000)...)
				took, err := r.timeStop()
				require.NoError(t, err)
				assert.Equal(t, tc.took, took)
				assert.Equal(t, 1, r.logged(tc.saved))

				r.fake("k").onWrite.clear()
				r.start()
				assert.Equal(t, numbers(50000), r.fake("k").bodies())
			})
		})
	}
}

func TestWhatASourcePutsWhileStoppingIsDelivered(t *testing.T) {
	bubble(t, oneLine, func(t *testing.T, r *rig) {
		r.fake("r").onRun.set(func(ctx context.Context, out component.Output) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			return out.PutWait(ctx, texts("in hand"))
		})
		r.start()
		require.NoError(t, r.stop())
		assert.Equal(t, []string{"in hand"}, r.fake("k").bodies())
	})
}

func TestComponentsThatIgnoreTheirContextsCannotHoldUpAStop(t *testing.T) {
	bubble(t, oneLine+"channels.c.type = fake", func(t *testing.T, r *rig) {
		hang := func() error { time.Sleep(time.Hour); return nil }
		r.fake("r").onRun.set(func(context.Context, component.Output) error { return hang() })
		r.fake("k").onWrite.set(func(context.Context, []event.Event) error { _ = hang(); return errDown })
		r.fake("c").onClose.set(hang)
		r.start()
		r.put("a")
		took, err := r.timeStop()
		require.ErrorContains(t, err, "channel c did not close in time")
		assert.Less(t, took, 10*time.Second)
		assert.Equal(t, 2, r.logged("did not stop in time"))

		pass(2 * time.Hour)
		r.fake("r").onRun.clear()
		r.fake("k").onWrite.clear()
		r.fake("c").onClose.clear()
		r.start()
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
	})
}

func TestAStopDuringAReloadKeepsItsDeadlineAndTheEvents(t *testing.T) {
	bubble(t, oneLine, func(t *testing.T, r *rig) {
		r.fake("k").onWrite.set(taking(time.Hour))
		r.start()
		r.put("a")
		r.write(oneLine + "channels.c.capacity = 5")
		reloaded := make(chan error, 1)
		go func() { reloaded <- r.Reload(t.Context()) }()
		pass(time.Second)
		took, err := r.timeStop()
		require.NoError(t, err)
		assert.Less(t, took, 10*time.Second)
		require.Error(t, <-reloaded)

		r.fake("k").onWrite.clear()
		r.start()
		assert.Equal(t, []string{"a"}, r.fake("k").bodies())
	})
}

func TestAFailedSaveFailsRun(t *testing.T) {
	bubble(t, fanOut, func(t *testing.T, r *rig) {
		r.start()
		r.put("a")
		require.NoError(t, os.WriteFile(filepath.Join(r.ownDir(), "channels"), nil, 0o600))
		require.ErrorContains(t, r.stop(), "cannot save")
	})
}
