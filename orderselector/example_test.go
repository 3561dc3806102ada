package orderselector_test

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/millrace/orderselector"
)

// For an order of your own, rearrange the walk's Order. The selector still skips
// the items that are backing off.
func ExampleOrderSelector_customOrder() {
	backlog := map[string]int{"a": 30, "b": 10, "c": 20}
	s := orderselector.NewFixed([]string{"a", "b", "c"}, orderselector.Backoff{})

	var w orderselector.Walk[string]
	for range 2 {
		s.Start(&w)
		slices.SortFunc(w.Order, func(x, y string) int { return cmp.Compare(backlog[x], backlog[y]) })
		fmt.Println("shortest backlog first:", w.Order)

		if attempt, ok := w.Next(); ok {
			attempt.Fail() // it is skipped for 2 s
		}
	}
	// Output:
	// shortest backlog first: [b c a]
	// shortest backlog first: [c a]
}
