package agentproc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// Monitored returns the arguments that enable the monitoring server, which [Agent.Metrics] needs.
func Monitored() []string {
	return []string{"-Dflume.monitoring.type=http", "-Dflume.monitoring.bind=127.0.0.1", "-Dflume.monitoring.port=0"}
}

// Metrics is the JSON of /metrics: values by component, such as CHANNEL.c1, and name.
type Metrics map[string]map[string]string

// Count returns a value that is a whole number.
func (m Metrics) Count(component, name string) (int64, error) {
	n, err := strconv.ParseInt(m[component][name], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s of %s: %w", name, component, err)
	}
	return n, nil
}

// Metrics fetches /metrics from an agent that was launched with [Monitored].
func (a *Agent) Metrics(ctx context.Context) (m Metrics, err error) {
	body, err := a.Fetch(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(body, &m)
	return m, err
}

// MonitorAddr waits until an agent that was launched with [Monitored] listens, and returns its host:port.
func (a *Agent) MonitorAddr(ctx context.Context) (string, error) {
	return a.awaitLog(ctx, `monitor.*(127\.0\.0\.1:\d+)\D`)
}

// Fetch returns a page of an agent that was launched with [Monitored].
func (a *Agent) Fetch(ctx context.Context, path string) ([]byte, error) {
	addr, err := a.MonitorAddr(ctx)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s returned %s", path, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
