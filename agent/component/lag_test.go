package component_test

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

func newHealth() *component.Health { return component.NewHealth(slog.New(slog.DiscardHandler)) }

func TestALagIsAConditionOnlyIfItWouldLast(t *testing.T) {
	// In want, each character is a second, and L means lagging.
	for name, tc := range map[string]struct {
		at   func(second int64) (unread, read int64)
		want string
	}{
		"a busy flow that is always behind": {func(s int64) (int64, int64) { return 5e6, s * 1e6 }, "............"},
		"a large file that is read quickly": {func(s int64) (int64, int64) { return 50e6 - s*1e6, s * 1e6 }, "............"},
		"a quiet flow, caught at each line": {func(s int64) (int64, int64) { return 80, s * 80 }, "............"},
		"a short stall":                     {func(s int64) (int64, int64) { return s % 5, 0 }, "............"},
		"a stall, however small":            {func(int64) (int64, int64) { return 1, 0 }, ".....LLLLLLL"},
		"a reader that is too slow":         {func(s int64) (int64, int64) { return 100e6, s * 1e6 }, ".....LLLLLLL"},
		"a lag around the limit":            {func(s int64) (int64, int64) { return 59e6 + s%2*2e6, s * 1e6 }, ".....LLLLLLL"},
		"a stall that ends": {func(s int64) (int64, int64) {
			read := max(0, s-7) * 1e6
			return 9e6 - read, read
		}, ".....LLLL..."},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				health, began := newHealth(), time.Now()
				go health.WatchLag(t.Context(), func() (lag component.Lag) {
					lag.Unread, lag.Read = tc.at(int64(time.Since(began).Seconds()))
					return lag
				})
				got := make([]byte, len(tc.want))
				for i := range got {
					synctest.Wait()
					got[i] = ".L"[len(health.Conditions())]
					time.Sleep(time.Second)
				}
				assert.Equal(t, tc.want, string(got))
			})
		})
	}
}

func TestAMeasurementThatHangsBlocksNobodyAndIsACondition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		health, results := newHealth(), make(chan component.Lag)
		ctx, stop := context.WithCancel(t.Context())
		go health.WatchLag(ctx, func() component.Lag { return <-results })
		results <- component.Lag{Unread: 7}
		time.Sleep(time.Minute)
		assert.EqualValues(t, 7, health.Lag().Unread)
		require.Len(t, health.Conditions(), 1)
		assert.Equal(t, "lag_unknown", health.Conditions()[0].Kind)

		results <- component.Lag{}
		synctest.Wait()
		assert.Empty(t, health.Conditions())
		stop()
		synctest.Wait()
		assert.Nil(t, health.Lag())
	})
}

func TestALagKeepsItsWorstParts(t *testing.T) {
	var lag component.Lag
	for i, unread := range []int64{3, 0, 9, 1, 9, 4, 2, 8, -1} {
		lag.Add(strconv.Itoa(i), unread)
	}
	assert.Equal(t, component.Lag{Unread: 36, Parts: 9, Behind: 7, Worst: []component.PartLag{
		{Name: "2", Unread: 9}, {Name: "4", Unread: 9}, {Name: "7", Unread: 8}, {Name: "5", Unread: 4}, {Name: "0", Unread: 3},
	}}, lag)
}

func TestANextStepComesFromTheConditionOrElseItsError(t *testing.T) {
	nextStep := func(c component.Condition) string {
		health := newHealth()
		health.Raise(c)
		return health.Conditions()[0].NextStep
	}
	full := fmt.Errorf("/secret: %w", syscall.ENOSPC)
	advised := fmt.Errorf("writing: %w", component.WithNextStep(full, "from the error"))
	assert.Equal(t, "own", nextStep(component.Condition{NextStep: "own", Err: advised}))
	assert.Equal(t, "from the error", nextStep(component.Condition{Err: advised}))

	general, byCause := nextStep(component.Condition{}), nextStep(component.Condition{Err: component.WithSummary(full, "full")})
	assert.NotEmpty(t, general)
	assert.NotEqual(t, general, byCause)
	assert.NotContains(t, byCause, "/secret")
}
