package orderselector_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/orderselector"
)

type (
	selector = orderselector.OrderSelector[string]
	walk     = orderselector.Walk[string]
	attempt  = orderselector.Attempt[string]
)

var abc = []string{"a", "b", "c"}

func order(s *selector) []string {
	var w walk
	s.Start(&w)
	return w.Order
}

// begin walks on to item, whatever its state.
func begin(t *testing.T, s *selector, item string) attempt {
	t.Helper()
	var w walk
	s.Start(&w)
	w.Prefer(item)
	for {
		a, ok := w.Next()
		require.True(t, ok)
		if a.Item == item {
			return a
		}
		a.Cancel()
	}
}

func visit(w *walk) (items []string) {
	for a, ok := w.Next(); ok; a, ok = w.Next() {
		items = append(items, a.Item)
		a.Cancel()
	}
	return items
}

func TestRoundRobinStartsOneFurtherAlongTheUsableItems(t *testing.T) {
	s := orderselector.NewRoundRobin(abc, orderselector.Backoff{})
	require.Equal(t, []string{"a", "b", "c"}, order(s))
	require.Equal(t, []string{"b", "c", "a"}, order(s))
	require.Equal(t, []string{"c", "a", "b"}, order(s))

	begin(t, s, "b").Fail()
	firsts := map[string]int{}
	for range 10 {
		firsts[order(s)[0]]++
	}
	require.Equal(t, map[string]int{"a": 5, "c": 5}, firsts)
}

func TestRandomGivesEveryOrder(t *testing.T) {
	s := orderselector.NewRandom(abc, orderselector.Backoff{})
	seen := map[string]bool{}
	for range 1000 {
		got := order(s)
		require.ElementsMatch(t, abc, got)
		seen[fmt.Sprint(got)] = true
	}
	require.Len(t, seen, 6)
}

func TestBackoffsDoubleUpToTheMaximum(t *testing.T) {
	for name, tc := range map[string]struct {
		max  time.Duration
		want []float64
	}{
		"default":         {0, []float64{2, 4, 8, 16, 30, 30}},
		"below the first": {500 * time.Millisecond, []float64{0.5, 0.5}},
		"count stops at 16": {1000 * time.Hour, []float64{
			2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 65536,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := orderselector.NewFixed(abc, orderselector.Backoff{Max: tc.max})
				for _, seconds := range tc.want {
					begin(t, s, "a").Fail()
					penalty := s.Status("a").Penalty
					require.Equal(t, time.Duration(seconds*float64(time.Second)), penalty)
					time.Sleep(penalty - time.Millisecond)
					require.Equal(t, []string{"b", "c"}, order(s))
					time.Sleep(time.Millisecond)
					require.Equal(t, abc, order(s))
				}
			})
		})
	}
}

func TestWhatResetsTheCountOfFailures(t *testing.T) {
	succeed := func(t *testing.T, s *selector) { t.Helper(); begin(t, s, "a").Succeed() }
	probe := func(t *testing.T, s *selector) {
		t.Helper()
		a, ok := s.BeginProbe("a")
		require.True(t, ok)
		a.Succeed()
	}
	for name, tc := range map[string]struct {
		resetOnSuccess bool
		recover        func(*testing.T, *selector)
		quiet, want    time.Duration
	}{
		"a success, under load balancing": {false, succeed, 0, 4 * time.Second},
		"a success, under failover":       {true, succeed, 0, 2 * time.Second},
		"a probe, under failover":         {true, probe, 0, 4 * time.Second},
		"an hour":                         {false, succeed, time.Hour, 4 * time.Second},
		"more than an hour":               {false, succeed, time.Hour + 1, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := orderselector.NewFixed(abc, orderselector.Backoff{ResetOnSuccess: tc.resetOnSuccess})
				begin(t, s, "a").FailUntilProbed()
				time.Sleep(2 * time.Second)
				tc.recover(t, s)
				time.Sleep(tc.quiet)
				begin(t, s, "a").Fail()
				require.Equal(t, tc.want, s.Status("a").Penalty)
			})
		})
	}
}

func TestAttemptsInFlightTogetherCountOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := orderselector.NewFixed(abc, orderselector.Backoff{})
		first, second, third := begin(t, s, "a"), begin(t, s, "a"), begin(t, s, "a")
		require.True(t, first.Fail())
		require.False(t, second.Fail())
		require.False(t, third.Succeed(), "it began before the failure")
		require.Equal(t, orderselector.Status{Down: true, Penalty: 2 * time.Second}, s.Status("a"))
	})
}

func TestOneCallTestsAnItemWhileOthersStayAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := orderselector.NewFixed(abc, orderselector.Backoff{})
		begin(t, s, "a").Fail()
		time.Sleep(2 * time.Second)

		test := begin(t, s, "a")
		require.Equal(t, []string{"b", "c"}, order(s))
		test.Cancel()
		require.Equal(t, abc, order(s), "a cancelled test leaves the job to the next call")
		require.True(t, begin(t, s, "a").Succeed())
		require.Zero(t, s.Status("a"))
	})
}

func TestAnItemThatAwaitsAProbeStaysOutUntilItPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := orderselector.NewFixed(abc, orderselector.Backoff{})
		begin(t, s, "a").FailUntilProbed()
		_, due := s.BeginProbe("a")
		require.False(t, due)

		time.Sleep(time.Minute)
		probe, due := s.BeginProbe("a")
		require.True(t, due)
		_, due = s.BeginProbe("a")
		require.False(t, due, "one probe is enough")
		require.Equal(t, []string{"b", "c"}, order(s))
		probe.Succeed()
		require.Equal(t, abc, order(s))
	})
}

func TestItemsBackingOffFollowSoonestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := orderselector.NewRandom(abc, orderselector.Backoff{})
		var w walk
		for _, item := range []string{"c", "a"} {
			begin(t, s, item).Fail()
			time.Sleep(time.Millisecond)
		}
		s.Start(&w)
		require.Equal(t, []string{"b", "c", "a"}, visit(&w))

		begin(t, s, "b").Fail()
		s.Start(&w)
		require.Empty(t, w.Order)
		require.Equal(t, []string{"c", "a", "b"}, visit(&w))
	})
}

func TestDisabledBackoffKeepsFailedItemsUsable(t *testing.T) {
	s := orderselector.NewFixed(abc, orderselector.Backoff{Disabled: true})
	begin(t, s, "a").FailUntilProbed()
	require.Equal(t, abc, order(s))
	require.Equal(t, orderselector.Status{Down: true}, s.Status("a"))
}

func TestAvoidedItemsComeAfterTheOtherUsableOnes(t *testing.T) {
	s := orderselector.NewFixed(abc, orderselector.Backoff{})
	begin(t, s, "c").Fail()
	w := walk{Avoid: func(item string) bool { return item == "a" }}
	s.Start(&w)
	require.True(t, w.HasAlternative())
	a, _ := w.Next()
	require.Equal(t, "b", a.Item)
	require.False(t, w.HasAlternative())
	w.Retract()
	require.Equal(t, []string{"b", "a", "c"}, visit(&w))
}

func TestSetItemsKeepsBackoffsAndReachesWalksUnderWay(t *testing.T) {
	s := orderselector.NewFixed(abc, orderselector.Backoff{})
	begin(t, s, "a").Fail()
	onRemoved := begin(t, s, "b")
	var w walk
	s.Start(&w)

	s.SetItems([]string{"a", "c", "d", "d"})
	require.False(t, onRemoved.Fail())
	require.Equal(t, []string{"c", "d", "a"}, visit(&w))
}

func TestAReusedWalkAllocatesNothing(t *testing.T) {
	s := orderselector.NewRoundRobin(slices.Clone(abc), orderselector.Backoff{})
	var w walk
	require.Zero(t, testing.AllocsPerRun(100, func() {
		s.Start(&w)
		a, _ := w.Next()
		a.Succeed()
	}))
}

func Example() {
	s := orderselector.NewFixed([]string{"primary", "standby"}, orderselector.Backoff{})
	var w orderselector.Walk[string]
	for range 2 {
		s.Start(&w)
		for a, ok := w.Next(); ok; a, ok = w.Next() {
			fmt.Println("trying", a.Item)
			if a.Item == "standby" {
				a.Succeed()
				break
			}
			a.Fail()
		}
	}
	// Output:
	// trying primary
	// trying standby
	// trying standby
}
