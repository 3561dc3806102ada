package monitor_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/statustest"
	"example.com/millrace/agent/monitor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// get asks as a local client, unless changes say otherwise.
func get(status agent.Status, path string, changes ...func(*http.Request)) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, "http://localhost:41414"+path, nil)
	r.RemoteAddr = "127.0.0.1:50000"
	for _, change := range changes {
		change(r)
	}
	w := httptest.NewRecorder()
	monitor.Handler(func() agent.Status { return status }).ServeHTTP(w, r)
	return w
}

func header(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

func TestMetricsHaveFlumesNamesAndStringValues(t *testing.T) {
	w := get(statustest.Sample(), "/Metrics")
	assert.Equal(t, "application/json;charset=utf-8", w.Header().Get("Content-Type"))
	assert.JSONEq(t, `{
		"SOURCE.r1": {"Type": "SOURCE", "StartTime": "1709622489000", "StopTime": "0",
			"EventAcceptedCount": "10", "MyOwn-ThingCount": "2", "OpenConnectionCount": "1"},
		"CHANNEL.c1": {"Type": "CHANNEL", "StartTime": "1709622489000", "StopTime": "0", "EventPutSuccessCount": "10",
			"ChannelSize": "3", "ChannelCapacity": "100", "ChannelFillPercentage": "3.0", "Open": "true", "Closed": "0", "Unhealthy": "0"},
		"SINK.k1": {"Type": "SINK", "StartTime": "0", "StopTime": "0", "EventDrainSuccessCount": "7"}
	}`, w.Body.String())
}

func TestAChannelWithNoLimitIsNeverFull(t *testing.T) {
	status := statustest.Sample()
	status.Channels[0].Fill = component.Fill{Events: 3}
	assert.Contains(t, get(status, "/metrics").Body.String(), `"ChannelFillPercentage":"0.0"`)
	assert.Contains(t, get(status, "/flow").Body.String(), `"ratio":0,`)
	assert.NotContains(t, get(status, "/metrics?format=prometheus").Body.String(), "millrace_channel_capacity")
}

func TestOnlyScrapersGetPrometheusFormats(t *testing.T) {
	const (
		flume = "application/json"
		text  = "text/plain; version=0.0.4"
	)
	for _, tc := range []struct{ client, accept, want string }{
		{"none", "", flume},
		{"curl", "*/*", flume},
		{"a browser", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", flume},
		{"Java", "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", flume},
		{"axios", "application/json, text/plain, */*", flume},
		{"Spring", "text/plain, application/json, application/*+json, */*", flume},
		{"a refusal", "application/openmetrics-text;q=0", flume},
		{"Prometheus 2.0", "text/plain;version=0.0.4;q=1,*/*;q=0.1", text},
		{"Prometheus 2", "application/openmetrics-text;version=1.0.0,application/openmetrics-text;version=0.0.1;q=0.75," +
			"text/plain;version=0.0.4;q=0.5,*/*;q=0.1", text},
		{"Prometheus 3", "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.6," +
			"application/openmetrics-text;version=0.0.1;q=0.5,text/plain;version=1.0.0;escaping=allow-utf-8;q=0.4," +
			"text/plain;version=0.0.4;q=0.3,*/*;q=0.2", text},
		{"native histograms", "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.7," +
			"text/plain;version=0.0.4;q=0.3", "application/vnd.google.protobuf"},
	} {
		assert.Contains(t, get(statustest.Sample(), "/metrics", header("Accept", tc.accept)).Header().Get("Content-Type"), tc.want, tc.client)
	}
	assert.True(t, json.Valid(get(statustest.Sample(), "/metrics?format=json", header("Accept", text)).Body.Bytes()))
	assert.Equal(t, http.StatusBadRequest, get(statustest.Sample(), "/metrics?format=xml").Code)
}

func TestPrometheusMetricsFollowItsConventions(t *testing.T) {
	status := troubled()
	status.Sinks[0].Name = "k\"1\n"
	body := get(status, "/metrics?format=prometheus").Body.String()
	for _, line := range []string{
		`# TYPE millrace_source_events_accepted_total counter`,
		`millrace_source_events_accepted_total{agent="a1",source="r1",type="avro"} 10`,
		`millrace_source_my_own_thing_total{agent="a1",source="r1",type="avro"} 2`,
		`# TYPE millrace_source_open_connections gauge`,
		`millrace_channel_events{agent="a1",channel="c1",type="file"} 3`,
		`millrace_sink_up{agent="a1",sink="k\"1\n",type="avro"} 0`,
		`promhttp_metric_handler_errors_total{cause="gathering"} 0`,
	} {
		assert.Contains(t, body, line+"\n")
	}
	problems, err := promlint.New(strings.NewReader(body)).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestHealthFailsForWhatIsStuckAndReadinessForWhatRefusesSenders(t *testing.T) {
	causes := regexp.MustCompile(`: .*`)
	for _, tc := range []struct {
		change            func(*agent.Status)
		health, readiness string
	}{
		{func(*agent.Status) {}, "200 ok", "200 ready"},
		{func(s *agent.Status) { s.Sinks[0].State = component.StateError }, `200 degraded; sink "k1" is ERROR`, "200 ready"},
		{
			func(s *agent.Status) {
				s.Sinks[0].State, s.Sinks[0].FailingSince, s.Sinks[0].Stuck = component.StateError, s.Sources[0].Started, true
			},
			`503 unavailable; sink "k1" is ERROR since 2024-03-05T07:08:09Z, and stuck`, "200 ready",
		},
		{
			func(s *agent.Status) { s.Sources[0].State = component.StateError },
			`200 degraded; source "r1" is ERROR`, `503 not ready; source "r1" is ERROR`,
		},
		{
			func(s *agent.Status) { s.Sources[0].State = component.StateIdle },
			`200 degraded; source "r1" is IDLE`, `503 not ready; source "r1" is IDLE`,
		},
		{
			func(s *agent.Status) { s.State, s.Channels[0].State = component.StateIdle, component.StateIdle },
			`200 starting; channel "c1" is IDLE`, `503 not ready; agent "a1" is IDLE; channel "c1" is IDLE`,
		},
		{func(s *agent.Status) { s.Channels[0].Full = true }, "200 ok", `503 not ready; channel "c1" is full`},
		{func(s *agent.Status) { s.Channels[0].Full, s.Channels[0].Required = true, false }, "200 ok", "200 ready"},
		{func(s *agent.Status) { s.Draining = true }, "200 ok", `503 not ready; agent "a1" is draining`},
		{func(s *agent.Status) { s.State = component.StateStop }, `503 unavailable; agent "a1" is STOP`, `503 not ready; agent "a1" is STOP`},
	} {
		status := statustest.Sample()
		status.Sinks[0].State, status.Sinks[0].Conditions, status.Channels[0].Required = component.StateStart, nil, true
		tc.change(&status)
		for path, want := range map[string]string{"/healthz": tc.health, "/readyz": tc.readiness} {
			w := get(status, path)
			assert.Equal(t, want, fmt.Sprint(w.Code, " ", strings.ReplaceAll(causes.ReplaceAllString(strings.TrimSpace(w.Body.String()), ""), "\n", "; ")))
		}
	}
}

func TestAgesSuccessesAndDeadLettersAreExported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status := statustest.Sample()
		status.Channels[0].Fill.Oldest, status.Sinks[0].LastSuccess = time.Now().Add(-90*time.Second), time.Unix(1000, 0)
		status.DeadLetters = agent.DeadLetterStatus{Path: "/secret", Events: 2, Bytes: 300, Limit: 1200}
		body := get(status, "/metrics?format=prometheus").Body.String()
		for _, line := range []string{
			`millrace_channel_oldest_event_age_seconds{agent="a1",channel="c1",type="file"} 90`,
			`millrace_sink_last_success_timestamp_seconds{agent="a1",sink="k1",type="avro"} 1000`,
			`millrace_agent_dead_letter_events{agent="a1"} 2`,
			`millrace_agent_dead_letter_bytes{agent="a1"} 300`,
			`millrace_agent_dead_letter_limit_bytes{agent="a1"} 1200`,
		} {
			assert.Contains(t, body, line+"\n")
		}
		assert.Contains(t, get(status, "/flow").Body.String(), `"deadLetters":{"events":2,"bytes":300,"ratio":0.25}`)
	})
}

// troubled is an agent with a condition, a loss of known size and one of unknown size.
func troubled() agent.Status {
	status := statustest.Sample()
	health := component.NewHealth(slog.New(slog.DiscardHandler))
	health.Raise(component.Condition{Kind: "unreadable_files", Summary: "2 files unreadable", NextStep: "Fix them.", Err: errors.New("open /a\nok")})
	health.ReportLoss(component.Loss{Reason: "file_deleted", NextStep: "Keep it."}, "gone")
	health.ReportLoss(component.Loss{Reason: "unrouted", Events: 2, Bytes: 30}, "")
	health.ReportLoss(component.Loss{Reason: "unrouted", Events: 5, Bytes: 70, NextStep: "Route them."}, "no route")
	status.Sources[0].Conditions, status.Sources[0].Losses = health.Conditions(), health.Losses()
	return status
}

func TestHealthListsConditionsAndRecentLosses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status := troubled()
		assert.Equal(t, `degraded
sink "k1" is ERROR since 2024-03-05T07:08:09Z: connection refused: `+statustest.SinkFailure+`. Next step: Start the destination.
source "r1" is degraded since 2000-01-01T00:00:00Z: 2 files unreadable: open /a\nok. Next step: Fix them.
source "r1" lost data at 2000-01-01T00:00:00Z: file_deleted: gone. Next step: Keep it.
source "r1" lost data at 2000-01-01T00:00:00Z: unrouted: no route. Next step: Route them.
`, get(status, "/healthz").Body.String())

		status.Sinks = nil
		time.Sleep(5 * time.Minute)
		w := get(status, "/healthz", header("Via", "1.1 proxy"))
		assert.Equal(t, http.StatusOK, w.Code)
		assert.Equal(t, "degraded\n"+`source "r1" is degraded since 2000-01-01T00:00:00Z: 2 files unreadable. Next step: Fix them.`+"\n", w.Body.String())
		status.Sources[0].Conditions = nil
		assert.Equal(t, "ok\n", get(status, "/healthz").Body.String())
	})
}

func TestConditionsAndLossesAreExported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := get(troubled(), "/metrics?format=prometheus").Body.String()
		for _, line := range []string{
			`millrace_condition{agent="a1",component="r1",kind="unreadable_files",role="source",severity="degraded",type="avro"} 1`,
			`millrace_condition{agent="a1",component="k1",kind="failing",role="sink",severity="failing",type="avro"} 1`,
			`millrace_losses_total{agent="a1",component="r1",reason="file_deleted",role="source",type="avro"} 1`,
			`millrace_losses_total{agent="a1",component="r1",reason="unrouted",role="source",type="avro"} 2`,
			`millrace_lost_events_total{agent="a1",component="r1",reason="unrouted",role="source",type="avro"} 7`,
			`millrace_lost_bytes_total{agent="a1",component="r1",reason="unrouted",role="source",type="avro"} 100`,
			`millrace_last_loss_timestamp_seconds{agent="a1",component="r1",reason="unrouted",role="source",type="avro"} 9.466848e+08`,
		} {
			assert.Contains(t, body, line+"\n")
		}
	})
}

func TestABlockedLogIsTheAgentsOwnCondition(t *testing.T) {
	status := agent.Status{Name: "a1", State: component.StateStart, DroppedLogLines: 7, Conditions: []component.Condition{
		{Kind: "log_blocked", Severity: component.Degraded, Since: time.Unix(0, 0), Summary: "the log is blocked"},
	}}
	assert.Equal(t, "degraded\n"+`agent "a1" is degraded since 1970-01-01T00:00:00Z: the log is blocked`+"\n", get(status, "/healthz").Body.String())
	metrics := get(status, "/metrics?format=prometheus").Body.String()
	assert.Contains(t, metrics, `millrace_agent_dropped_log_lines_total{agent="a1"} 7`)
	assert.Contains(t, metrics, `millrace_condition{agent="a1",component="a1",kind="log_blocked",role="agent",severity="degraded",type=""} 1`)
}

func TestErrorTextsAreForLocalClientsOnly(t *testing.T) {
	const secret = "collector.example.com"
	for name, tc := range map[string]struct {
		change func(*http.Request)
		shown  bool
	}{
		"localhost":       {func(*http.Request) {}, true},
		"IPv6":            {func(r *http.Request) { r.Host, r.RemoteAddr = "[::1]:41414", "[::1]:5" }, true},
		"another host":    {func(r *http.Request) { r.RemoteAddr = "192.0.2.1:5" }, false},
		"a foreign name":  {func(r *http.Request) { r.Host = "localhost.example.com" }, false},
		"Forwarded":       {header("Forwarded", "for=192.0.2.1"), false},
		"X-Forwarded-For": {header("X-Forwarded-For", "127.0.0.1"), false},
		"X-Real-IP":       {header("X-Real-IP", "192.0.2.1"), false},
		"Via":             {header("Via", "1.1 proxy"), false},
	} {
		for _, path := range []string{"/flow", "/healthz"} {
			body := get(statustest.Sample(), path, tc.change).Body.String()
			assert.Contains(t, body, "connection refused", name)
			assert.Equal(t, tc.shown, strings.Contains(body, secret), name)
		}
	}
	for _, path := range []string{"/metrics", "/metrics?format=prometheus", "/readyz"} {
		assert.NotContains(t, get(statustest.Sample(), path).Body.String(), secret)
	}
}

func TestOnlyThePageAndItsEndpointsAreServed(t *testing.T) {
	for _, path := range []string{"/", "/js/page.js", "/page.css", "/icon.svg"} {
		w := get(statustest.Sample(), path)
		assert.Equal(t, http.StatusOK, w.Code, path)
		assert.NotEmpty(t, w.Body.String(), path)
		assert.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'")
	}
	assert.Equal(t, http.StatusNotFound, get(statustest.Sample(), "/package.json").Code)
	assert.Equal(t, http.StatusMethodNotAllowed, get(statustest.Sample(), "/metrics", func(r *http.Request) { r.Method = http.MethodTrace }).Code)
}

func listen(kind, port string) (*monitor.Server, error) {
	return monitor.Listen(map[string]string{
		"flume.monitoring.type": kind, "flume.monitoring.port": port, "flume.monitoring.bind": "127.0.0.1",
	}, statustest.Sample, slog.New(slog.DiscardHandler))
}

func TestListenServesUntilClosed(t *testing.T) {
	server, err := listen("HTTP", "0")
	require.NoError(t, err)
	response, err := http.Get("http://" + server.Addr().String() + "/healthz")
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusOK, response.StatusCode)

	host, port, err := net.SplitHostPort(server.Addr().String())
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1", host)
	_, err = listen("http", port)
	assert.ErrorContains(t, err, "-Dflume.monitoring.port")

	require.NoError(t, server.Close())
	server, err = listen("http", port)
	require.NoError(t, err, "the port is free again")
	require.NoError(t, server.Close())
}

func TestABlockedLogDoesNotStopMonitoring(t *testing.T) {
	unread, pipe := io.Pipe()
	defer unread.Close()
	server, err := monitor.Listen(map[string]string{
		"flume.monitoring.type": "http", "flume.monitoring.port": "0", "flume.monitoring.bind": "127.0.0.1", "flume.monitoring.colour": "red",
	}, statustest.Sample, slog.New(slog.NewTextHandler(pipe, nil)))
	require.NoError(t, err)
	require.NoError(t, server.Close())
}

func TestMonitoringIsOffUnlessAskedFor(t *testing.T) {
	server, err := monitor.Listen(map[string]string{"other": "x"}, statustest.Sample, nil)
	require.NoError(t, err)
	assert.Nil(t, server)
	assert.NoError(t, server.Close())
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for _, tc := range []struct{ kind, port, want string }{
		{"ganglia", "0", "Ganglia"},
		{"jmx", "0", "flume.monitoring.type"},
		{"http", "70000", "flume.monitoring.port"},
		{"http", "web", "flume.monitoring.port"},
	} {
		_, err := listen(tc.kind, tc.port)
		assert.ErrorContains(t, err, tc.want)
	}
}
