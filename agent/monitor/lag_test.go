package monitor_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/statustest"
)

func TestLagDropsRefusalsAndReloadsAreExported(t *testing.T) {
	status := statustest.Sample()
	source := &status.Sources[0]
	source.Lag = &component.Lag{Unit: component.LagBytes, Part: "file"}
	source.Lag.Add("/secret/a", 300)
	source.Lag.Add("/secret/b", 0)
	source.RefusedBy, source.Drops = []string{"c1"}, []component.InterceptorDrops{{Name: "i", Events: 2}, {Name: "i", Events: 3}}
	status.Channels[0].Lag = &component.Lag{Unit: component.LagEvents, Unread: 40, Part: "partition", Parts: 3, Behind: 2}
	status.Reload = agent.ReloadStatus{Time: time.Unix(1000, 0), Err: errors.New("/secret"), Applied: 2, Rejected: 1}

	body := get(status, "/metrics?format=prometheus").Body.String()
	for _, line := range []string{
		`millrace_source_unread_bytes{agent="a1",source="r1",type="avro"} 300`,
		`millrace_source_files{agent="a1",source="r1",type="avro"} 2`,
		`millrace_source_files_behind{agent="a1",source="r1",type="avro"} 1`,
		`millrace_source_refused{agent="a1",channel="c1",source="r1",type="avro"} 1`,
		`millrace_source_interceptor_drops_total{agent="a1",interceptor="i",source="r1",type="avro"} 5`,
		`millrace_channel_unread_events{agent="a1",channel="c1",type="file"} 40`,
		`millrace_channel_partitions_behind{agent="a1",channel="c1",type="file"} 2`,
		`millrace_agent_reloads_applied_total{agent="a1"} 2`,
		`millrace_agent_reloads_rejected_total{agent="a1"} 1`,
		`millrace_agent_last_reload_successful{agent="a1"} 0`,
		`millrace_agent_last_reload_timestamp_seconds{agent="a1"} 1000`,
	} {
		assert.Contains(t, body, line+"\n")
	}
	problems, err := promlint.New(strings.NewReader(body)).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)

	flume := get(status, "/metrics?format=json").Body.String()
	assert.Contains(t, flume, `"UnreadBytes":"300"`)
	assert.Contains(t, flume, `"UnreadEvents":"40"`)
	assert.NotContains(t, body+flume, "/secret")
}
