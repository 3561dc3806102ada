package tail

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATurnIsLimitedInEventsBatchesAndBytes(t *testing.T) {
	for _, tc := range []struct{ lineSize, batches, want int }{{10, 0, turnEvents}, {10, 2, 200}, {1000, 0, turnBytes / 1000}} {
		r := newRig(t, narrow)
		r.opts.BatchesPerTurn = tc.batches
		r.write("a.log", strings.Repeat(strings.Repeat("x", tc.lineSize-1)+"\n", 1<<20/tc.lineSize))
		r.open()
		longest := 0
		for r.turn() {
			longest = max(longest, len(r.take()))
		}
		assert.InEpsilon(t, tc.want, longest, 0.1, "%+v", tc)
	}
}

func TestANewFileDoesNotWaitForBusyOnesBehindASlowSink(t *testing.T) {
	const perEvent = time.Second / 5000
	for warmUp, limit := range map[int]time.Duration{0: 3 * time.Second, 200: 100 * time.Millisecond} {
		r := newRig(t, narrow)
		for i := range 50 {
			r.write(fmt.Sprint(i, ".log"), strings.Repeat("123456789\n", 5000))
		}
		r.open()
		turn := func() {
			_, err := r.t.turn(t.Context(), r.t.nextInQueue(), func(b Batch) error {
				r.pass(time.Duration(len(b.Records)) * perEvent)
				return r.deliver(b)
			}, false)
			require.NoError(t, err)
		}
		for range warmUp {
			turn()
		}
		r.write("new.log", "quiet\n")
		r.look()
		written := r.clock
		for !slices.Contains(r.take(), "quiet") {
			turn()
		}
		assert.Less(t, r.clock.Sub(written), limit)
	}
}
