package source

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func TestSeqCountsToItsTotalAndGoesIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, "seq", props{"batchSize": "50", "totalEvents": "120"}, nil)
		synctest.Wait()
		assert.Equal(t, []int{50, 50, 20}, r.batchSizes())
		for i, body := range r.bodies() {
			assert.Equal(t, strconv.Itoa(i), body)
		}
	})
}

func TestSeqRepeatsARefusedBatchAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := build(t, "seq", props{"totalEvents": "3"})
		require.NoError(t, err)
		broken := errors.New("broken")
		r.put = func(_ context.Context, events []event.Event) error {
			if string(events[0].Body) == "1" {
				return broken
			}
			return nil
		}
		require.ErrorIs(t, r.source.Run(t.Context(), r), broken)
		r.put = nil
		r.run()
		synctest.Wait()
		assert.Equal(t, []string{"0", "1", "2"}, r.bodies())
	})
}
