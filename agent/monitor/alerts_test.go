package monitor_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/plan"
	"example.com/millrace/config"
)

// The status is a real agent's, so that a counter that is renamed, or that appears
// only once it has moved, fails the test. Conditions and losses do appear only then.
func TestEveryMetricInTheAlertRulesIsExported(t *testing.T) {
	a, err := agent.New(t.Context(), agent.Config{Options: plan.Options{
		Agent: "a1", Registry: builtin.Registry(), StateDir: t.TempDir(), Properties: config.Properties{
			"a1.sources": "r", "a1.sources.r.type": "netcatudp", "a1.sources.r.bind": "127.0.0.1", "a1.sources.r.port": "0",
			"a1.sources.r.channels": "c",
			"a1.channels":           "c", "a1.channels.c.type": "memory",
			"a1.sinks": "k", "a1.sinks.k.type": "null", "a1.sinks.k.channel": "c",
		},
	}})
	require.NoError(t, err)
	status, source := a.Status(), troubled().Sources[0]
	status.Sources[0].Conditions, status.Sources[0].Losses = source.Conditions, source.Losses
	status.Sources[0].Drops = []component.InterceptorDrops{{Name: "i"}}
	exported := get(status, "/metrics?format=prometheus").Body.String()

	rules, err := os.ReadFile("../../deploy/alerts.yml")
	require.NoError(t, err)
	names := regexp.MustCompile(`millrace_\w+`).FindAllString(string(rules), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		require.Contains(t, exported, "\n"+name+`{agent="a1"`)
	}
}
