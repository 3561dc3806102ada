package prom_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/contrib/prom"
	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/sloghandler"
	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// scrape returns the lines of the metrics page, without millrace_. It checks them as
// strictly as the library can.
func scrape(t *testing.T, collectors ...prometheus.Collector) []string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	require.NoError(t, err)
	problems, err := promlint.NewWithMetricFamilies(families).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)

	var page strings.Builder
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&page, family)
		require.NoError(t, err)
	}
	return strings.Split(strings.ReplaceAll(page.String(), "millrace_", ""), "\n")
}

func newClient(t *testing.T, network *testserver.Network, address string, opts ...rpcclient.Option) rpcclient.RpcClient {
	t.Helper()
	client, err := rpcclient.NewAvro(address, append(opts, rpcclient.WithDialer(network.Dial))...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

func TestAnOutageAndTheRecoveryShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, attempts := new(testserver.Network), prom.NewAttemptCollector()
		agent := testserver.New(t, testserver.WithNetwork(network))
		client := newClient(t, network, agent.Addr(), rpcclient.WithName("logs"), rpcclient.WithHooks(attempts.Hooks()))
		p := producer.New(client, producer.Config{MaxEvents: 2})
		handler := sloghandler.New(p, &sloghandler.Options{Fallback: slog.DiscardHandler})
		collectors := []prometheus.Collector{attempts, prom.NewClientCollector(client), prom.NewProducerCollector(p), prom.NewLogCollector(handler)}
		host := `{address="` + agent.Addr() + `",client="logs",name="` + rpcclient.StatsOf(client).Hosts[0].Host.Name + `"}`

		agent.Stop()
		for range 5 {
			slog.New(handler).Info("m")
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		require.Subset(t, scrape(t, collectors...), []string{
			"producer_oldest_event_age_seconds 60", "producer_fill_ratio 1", "producer_failing 1",
			"producer_buffered_events 2", "producer_accepted_events_total 2", "producer_refused_events_total 3",
			`log_fallback_lines_total{reason="full"} 3`, `log_fallback_lines_total{reason="closed"} 0`,
			"client_host_up" + host + " 0", `client_host_changes_total{client="logs",state="down"} 1`,
		})

		agent.InjectNext(1, testserver.LoseAnswer)
		require.NoError(t, agent.Start())
		require.NoError(t, p.Close(t.Context()))
		require.Subset(t, scrape(t, collectors...), []string{
			"producer_oldest_event_age_seconds 0", "producer_failing 0", "producer_stored_events_total 2",
			"client_host_up" + host + " 1", "client_host_events_total" + host + " 2",
			`client_attempt_duration_seconds_count{client="logs",result="stored"} 1`,
			`client_in_doubt_events_total{client="logs"} 2`,
		})
	})
}

// A reporter is a client that has only statistics.
type reporter struct {
	rpcclient.RpcClient
	stats rpcclient.Stats
}

func (r reporter) Stats() rpcclient.Stats { return r.stats }

func TestNestedRepeatedAndInvalidNamesAllGetSeries(t *testing.T) {
	hosts := rpcclient.StatsOf(newClient(t, new(testserver.Network), "127.0.0.1:1")).Hosts
	hosts[0].Host.Name = "a"
	leaf := rpcclient.Stats{Name: "east\xff", Hosts: hosts}
	client := reporter{stats: rpcclient.Stats{Name: "top", Nested: []rpcclient.Stats{leaf, leaf}}}
	require.Subset(t, scrape(t, prom.NewClientCollector(client, struct{ rpcclient.RpcClient }{})), []string{
		"client_host_up{address=\"127.0.0.1:1\",client=\"top/east\uFFFD\",name=\"a\"} 1",
		"client_host_up{address=\"127.0.0.1:1\",client=\"top/east\uFFFD#2\",name=\"a\"} 1",
	})
}

func TestAServersCallsAreCountedByResult(t *testing.T) {
	results := map[string]error{"busy": rpcserver.ErrBusy, "failed": errors.New("disk full")}
	server := &rpcserver.Server{Handler: rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		if len(events) == 0 {
			return nil
		}
		return results[string(events[0].Body)]
	})}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	client, err := rpcclient.NewAvro(listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()

	for _, body := range []string{"ok", "failed", "failed", "busy"} {
		err := client.Append(t.Context(), event.NewText(body, nil))
		require.Equal(t, body == "ok", err == nil, err)
	}
	require.Subset(t, scrape(t, prom.NewServerCollector(server)), []string{
		"server_events_total 1", `server_calls_total{result="busy"} 1`, `server_calls_total{result="failed"} 2`,
		`server_calls_total{result="panic"} 0`,
	})
}
