package seglog

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALongBacklogIsDatedCloselyByFewMarks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const events, gap = 20_000, 700 * time.Millisecond
		var tally Tally
		start := time.Now()
		for range events {
			tally.Add(1)
			time.Sleep(gap)
		}
		require.Less(t, len(tally.arrivals.marks), 400)
		for i := range events {
			added := start.Add(time.Duration(i) * gap)
			require.WithinRange(t, tally.Oldest(), added.Add(-markInterval-time.Since(added)/ageParts), added)
			tally.Commit(uint64(i), 1)
		}
		require.Zero(t, tally.Oldest())
	})
}
