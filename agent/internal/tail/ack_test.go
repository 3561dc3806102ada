package tail

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

// rigWithThreeBatches has read 300 lines, none of which is safe.
func rigWithThreeBatches(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, narrow)
	r.holding = true
	r.write("a.log", text(0, 300))
	require.Equal(t, numbered(0, 300), r.read())
	require.Len(t, r.held, 3)
	return r
}

func TestANewProcessResumesAfterTheLastBatchWithNoUnsafeOneBeforeIt(t *testing.T) {
	r := rigWithThreeBatches(t)
	r.held[2](nil)
	r.held[0](nil)
	require.NoError(t, r.t.save())
	r.kill()
	require.Equal(t, numbered(100, 300), r.read())
}

func TestAReloadResumesFromTheReadPosition(t *testing.T) {
	r := rigWithThreeBatches(t)
	r.reload()
	require.Empty(t, r.read())
	r.held[0](nil)
	r.held[1](nil)
	r.stop()
	require.Equal(t, numbered(200, 300), r.read(), "acknowledgements reach the successor")
}

func TestADiscardedBatchIsReadAgain(t *testing.T) {
	for _, reload := range []bool{false, true} {
		r := rigWithThreeBatches(t)
		if reload {
			r.reload()
		}
		r.held[0](nil)
		r.held[1](component.ErrDiscarded)
		require.Equal(t, numbered(100, 300), r.read())
	}
}

func TestADeletedFileStaysOpenUntilItsLinesAreSafe(t *testing.T) {
	r := rigWithThreeBatches(t)
	r.remove("a.log")
	r.look()
	r.reload()
	r.look()
	r.pass(time.Hour)
	r.look()
	r.held[0](component.ErrDiscarded)
	r.holding = false
	require.Equal(t, numbered(0, 300), r.read())
	assert.Empty(t, r.t.open)
	assert.Empty(t, r.losses())
}

func TestABatchIsReadAgainAfterAPanicInItsDelivery(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\n")
	r.open()
	require.Panics(t, func() { _ = r.t.Run(t.Context(), func(Batch) error { panic("boom") }) })
	r.reload()
	require.Equal(t, []string{"one"}, r.read())
}
