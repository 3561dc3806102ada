package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"example.com/millrace/agent/cli/internal/dryrun"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/internal/plural"
)

// A testReport prints the results of millrace test.
type testReport struct {
	out             *bufio.Writer // keeps the first error for Flush
	json, comparing bool
	expected        []dryrun.Expectation

	events, differing int
	outcomes          map[dryrun.Outcome]int
}

func (r *testReport) add(result dryrun.Result) {
	r.events++
	r.outcomes[result.Outcome()]++
	if r.json {
		_, _ = r.out.Write(append(result.AppendJSON(r.out.AvailableBuffer()), '\n'))
		return
	}
	var differences []string
	if r.events <= len(r.expected) {
		differences = r.expected[r.events-1].Differences(&result)
		if differences == nil {
			return
		}
		r.differing++
	}
	fmt.Fprintf(r.out, "event %d\n%s", r.events, result.AppendText(nil))
	for _, difference := range differences {
		fmt.Fprintf(r.out, "  %-12s %s\n", "DIFFERS", console.Escape(difference))
	}
}

// finish writes a summary to log, and fails if the results are not as expected.
func (r *testReport) finish(log io.Writer) error {
	errs := []error{r.out.Flush()}
	summary := []string{plural.Count(r.events, "event")}
	for _, outcome := range []dryrun.Outcome{dryrun.Kept, dryrun.Dropped, dryrun.Unrouted, dryrun.DeadLettered} {
		if n := r.outcomes[outcome]; n > 0 {
			summary = append(summary, fmt.Sprint(n, " ", outcome))
		}
	}
	fmt.Fprintln(log, strings.Join(summary, ", "))
	switch {
	case !r.comparing:
	case r.events == 0:
		errs = append(errs, errors.New("the samples have no events to compare"))
	case r.events != len(r.expected):
		errs = append(errs, fmt.Errorf("got %s, want %d", plural.Count(r.events, "result"), len(r.expected)))
	}
	if r.differing > 0 {
		errs = append(errs, fmt.Errorf("%d of %s not as expected", r.differing, plural.Count(r.events, "result")))
	}
	return errors.Join(errs...)
}
