package statusview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/console"
)

var now = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

// thirtyFlows returns a report of busy flows with long names, whose last sinks are failing.
func thirtyFlows(failing int) command.Report {
	const n = 30
	report := command.Report{Agent: "a1", Time: now, State: "START", DeadLetters: 3}
	for i := range n {
		name := fmt.Sprint("payments-frontend-access-logs-eu-west-", i)
		lag := &component.Lag{Unit: "bytes", Unread: 123 << 30, Part: "file", Parts: 12_000, Behind: 11_000, Worst: []component.PartLag{
			{Name: "/var/log/" + strings.Repeat("deep/", 30) + fmt.Sprint("worst-", i, ".log"), Unread: 100 << 30},
		}}
		fill := &command.Fill{Amount: command.Amount{Events: 99_999_999}, Used: 1, Oldest: now.Add(-3599 * time.Second)}
		report.Components = append(report.Components,
			command.Component{Role: "source", Name: name, Type: "TAILDIR", Rate: 1_234_567, Events: 1e12, Lag: lag},
			command.Component{Role: "channel", Name: name, Type: "com.example.flume.OwnChannel", Rate: 99_999, Events: 1e12, Fill: fill},
			command.Component{Role: "sink", Name: name, Type: "avro", Rate: 0.02, Events: 1e12, Channels: []string{name}})
		if i >= n-failing {
			report.Problems = append(report.Problems, command.Problem{
				Role: "sink", Name: name, Type: "avro", Severity: "failing", Since: now.Add(-time.Minute), Cause: "connection refused",
				Detail: "dial \x1b[2J\u202e " + strings.Repeat("x", 200) + "\nsecond line", NextStep: strings.Repeat("Start the peer. ", 9),
			})
		}
	}
	return report
}

func linesOf(t *testing.T, report command.Report, screen Screen) []string {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(Status(report, screen), "\n"), "\n")
	for _, line := range lines {
		require.LessOrEqual(t, widthOf(line), screen.Width, line)
		require.False(t, strings.ContainsFunc(line, console.IsControl), "%q", line)
	}
	return lines
}

func TestThirtyFlowsFitEightyColumnsWithTheProblemOnTheFirstScreen(t *testing.T) {
	lines := linesOf(t, thirtyFlows(1), Screen{Width: 80})
	first := strings.Join(strings.Fields(strings.Join(lines[:24], " ")), " ")
	problem := thirtyFlows(1).Problems[0]
	for _, want := range []string{problem.Name, problem.Cause, "1m0s", strings.TrimSpace(problem.NextStep)} {
		require.Contains(t, first, want)
	}
	all := strings.Join(lines, "\n")
	require.Regexp(t, `\nSINK .*\n\S+-29 +avro +failing +0\.1 `, all)
	for i := range 30 {
		require.Contains(t, all, fmt.Sprint("/worst-", i, ".log"))
	}
}

func TestOneOutageOfManySinksIsToldOnce(t *testing.T) {
	all := strings.Join(linesOf(t, thirtyFlows(30), Screen{Width: 80}), "\n")
	require.Equal(t, 1, strings.Count(all, "connection refused"))
	require.Contains(t, all, "30 sinks")
}

func TestAWatchFitsItsScreen(t *testing.T) {
	for height := 2; height < 60; height++ {
		require.Less(t, len(linesOf(t, thirtyFlows(1), Screen{80, height})), height)
	}
	require.Regexp(t, `(?s)\nSOURCE .*\nCHANNEL .*\nSINK .* failing `, Status(thirtyFlows(1), Screen{80, 40}))
}

func TestRatesSpanBurstsAndSurviveAReplacedComponent(t *testing.T) {
	var rates Rates
	rateAt := func(second int, events int64, started time.Time) float64 {
		report := command.Report{Time: now.Add(time.Duration(second) * time.Second), Components: []command.Component{{Events: events, Started: started}}}
		rates.Update(&report)
		return report.Components[0].Rate
	}
	for second := range 30 {
		if rate := rateAt(second, int64(second/5*1000), now); second >= 10 {
			require.InDelta(t, 200, rate, 0.01)
		}
	}
	replaced := now.Add(30 * time.Second)
	require.Zero(t, rateAt(30, 9000, replaced))
	require.InDelta(t, 7, rateAt(31, 9007, replaced), 0.01)
}
