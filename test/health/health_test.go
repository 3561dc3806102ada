//go:build unix

package health

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/faults"
)

// metricOf has what else a scrape must show for a kind of problem.
var metricOf = map[string]string{
	"lagging":         `millrace_source_unread_(bytes|events)\{.*\} [1-9]`,
	"refusing_events": `millrace_source_refused\{.*channel="c1".*\} 1`,
	"reload_rejected": `millrace_agent_last_reload_successful\{.*\} 0`,
}

func TestHealthMetricsAndStatusShowEachFaultUntilItIsFixed(t *testing.T) {
	millrace, err := agentproc.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	faults.Each(t, millrace, faults.All(), func(t *testing.T, trial *faults.Trial) {
		t.Helper()
		fetch := func(path string) string {
			body, err := trial.Agent.Fetch(t.Context(), path)
			require.NoError(t, err)
			return string(body)
		}
		line := regexp.MustCompile(fmt.Sprintf(`\n%s "%s" .*%s.*Next step: \w`, trial.Role, trial.Component, regexp.QuoteMeta(trial.Cause)))
		series := regexp.MustCompile(fmt.Sprintf(`\nmillrace_(condition|losses_total)\{.*component="%s",(kind|reason)="%s",role="%s"`,
			trial.Component, trial.Kind, trial.Role))

		status := statusCommand{t, millrace, trial}

		trial.Inject()
		trial.Await("shown by millrace status", status.namesTheFault)
		trial.Await("shown", func() (string, bool) {
			health := fetch("/healthz")
			return health, strings.HasPrefix(health, "degraded\n") && line.MatchString(health)
		})
		metrics := fetch("/metrics?format=prometheus")
		assert.Regexp(t, series, metrics)
		if pattern, ok := metricOf[trial.Kind]; ok {
			assert.Regexp(t, pattern, metrics)
		}
		assert.Equal(t, "alive\n", fetch("/livez"))

		trial.Fix()
		trial.Await("cleared from millrace status", status.isClear)
		trial.Await("cleared", func() (string, bool) {
			health := fetch("/healthz")
			return health, health == "ok\n"
		})
		assert.NotRegexp(t, series, fetch("/metrics?format=prometheus"))
	})
}
