package source

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStressStopsExactlyAtTheLowerLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, "stress", props{"size": "2", "batchSize": "4", "maxTotalEvents": "20", "maxSuccessfulEvents": "9"}, nil)
		synctest.Wait()
		assert.Equal(t, []int{4, 4, 1}, r.batchSizes())
		assert.Equal(t, "\x7f\x7f", r.bodies()[8])
	})
}

func TestStressKeepsToItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, "stress", props{"batchSize": "10", "maxEventsPerSecond": "100"}, nil)
		time.Sleep(10 * time.Second)
		assert.InDelta(t, 1000, len(r.events()), 10)
	})
}
