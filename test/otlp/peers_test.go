//go:build otlp

package otlp

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/agent/test/internal/manual"
)

var (
	millrace  agentproc.Binary
	protocols = []string{"grpc", "http/protobuf", "http/json"}
)

func TestMain(m *testing.M) {
	agentproc.WithBinary(func(built agentproc.Binary) {
		millrace = built
		m.Run()
	})
}

func recipe(t *testing.T, language string) string {
	t.Helper()
	return manual.Block(t, "agent/otlp.md", "Send to a Collector", language)
}

// A collector is the Collector's OTLP receiver, configured as the recipe says.
type collector struct {
	grpcAddr, httpAddr string

	mu      sync.Mutex
	records []string // as describe gives them
}

// startCollector refuses the requests for which check, if it is not nil, returns an error.
func startCollector(t *testing.T, check func(plog.Logs) error) *collector {
	t.Helper()
	addrs, err := loopback.FreeAddrs(2)
	require.NoError(t, err)
	c := &collector{grpcAddr: addrs[0], httpAddr: addrs[1]}
	file, err := confmap.NewRetrievedFromYAML([]byte(strings.NewReplacer("0.0.0.0:4317", c.grpcAddr, "0.0.0.0:4318", c.httpAddr).Replace(recipe(t, "yaml"))))
	require.NoError(t, err)
	whole, err := file.AsConf()
	require.NoError(t, err)
	section, err := whole.Sub("receivers::otlp")
	require.NoError(t, err)
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	require.NoError(t, section.Unmarshal(config))

	next, err := consumer.NewLogs(func(_ context.Context, logs plog.Logs) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if check != nil {
			if err := check(logs); err != nil {
				return err
			}
		}
		c.records = append(c.records, describe(logs)...)
		return nil
	})
	require.NoError(t, err)
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	server, err := factory.CreateLogs(t.Context(), settings, config, next)
	require.NoError(t, err)
	require.NoError(t, server.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { require.NoError(t, server.Shutdown(context.Background())) })
	return c
}

// sinkKeys returns the lines that point the recipe's sink at c.
func (c *collector) sinkKeys(protocol string) string {
	addr := c.httpAddr
	if protocol == "grpc" {
		addr = c.grpcAddr
	}
	return fmt.Sprintf("a1.sinks.k1.endpoint = http://%s\na1.sinks.k1.protocol = %s\n", addr, protocol)
}

// await returns the records once there are that many.
func (c *collector) await(t *testing.T, count int) (records []string) {
	t.Helper()
	require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		records = slices.Clone(c.records)
		return len(records) >= count, nil
	}))
	return records
}

// describe returns every field of each record, its scope and its resource, with Go's types.
func describe(logs plog.Logs) (records []string) {
	for _, r := range logs.ResourceLogs().All() {
		for _, s := range r.ScopeLogs().All() {
			for _, l := range s.LogRecords().All() {
				records = append(records, typed([]any{
					r.SchemaUrl(), r.Resource().Attributes().AsRaw(), r.Resource().DroppedAttributesCount(),
					s.SchemaUrl(), s.Scope().Name(), s.Scope().Version(), s.Scope().Attributes().AsRaw(), s.Scope().DroppedAttributesCount(),
					uint64(l.Timestamp()), uint64(l.ObservedTimestamp()), int32(l.SeverityNumber()), l.SeverityText(), l.EventName(),
					l.TraceID().String(), l.SpanID().String(), l.Flags(), l.Attributes().AsRaw(), l.DroppedAttributesCount(), l.Body().AsRaw(),
				}))
			}
		}
	}
	return records
}

func typed(value any) string {
	var parts []string
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			parts = append(parts, typed(item))
		}
	case map[string]any:
		for key, item := range value {
			parts = append(parts, fmt.Sprintf("%q=%s", key, typed(item)))
		}
		slices.Sort(parts)
	default:
		parts = []string{fmt.Sprint(value)}
	}
	return fmt.Sprintf("%T(%s)", value, strings.Join(parts, " "))
}

// An agent runs the recipe.
type agent struct {
	*agentproc.Agent
	addr, dir string
}

// startAgent changes the recipe's port and directory, and adds lines that override its own.
func startAgent(t *testing.T, lines string) *agent {
	t.Helper()
	a := &agent{dir: t.TempDir()}
	conf := filepath.Join(a.dir, "flume.conf")
	require.Contains(t, lines, "k1.endpoint = http://127.0.0.1:")
	text := strings.NewReplacer("a1.", agentproc.Name+".", "port = 4318\n", "port = 0\n", "/var/lib/millrace", filepath.ToSlash(a.dir)).
		Replace(recipe(t, "properties") + lines)
	require.NoError(t, os.WriteFile(conf, []byte(text), 0o600))
	var err error
	a.Agent, err = millrace.Launch(conf, agentproc.Monitored()...)
	require.NoError(t, err)
	t.Cleanup(func() {
		a.Close()
		if t.Failed() {
			t.Logf("%.5000s", a.Log())
		}
	})
	a.addr, err = a.Addr(t.Context(), "r1")
	require.NoError(t, err)
	return a
}

// export sends logs with the Collector's own marshallers and gRPC client.
func export(t *testing.T, addr, protocol string, logs plog.Logs) {
	t.Helper()
	request := plogotlp.NewExportRequestFromLogs(logs)
	if protocol == "grpc" {
		conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		defer conn.Close()
		_, err = plogotlp.NewGRPCClient(conn).Export(t.Context(), request)
		require.NoError(t, err)
		return
	}
	contentType, marshal := "application/x-protobuf", request.MarshalProto
	if protocol == "http/json" {
		contentType, marshal = "application/json", request.MarshalJSON
	}
	body, err := marshal()
	require.NoError(t, err)
	response, err := http.Post("http://"+addr+"/v1/logs", contentType, bytes.NewReader(body))
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}
