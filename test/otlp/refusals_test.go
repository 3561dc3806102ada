//go:build otlp

package otlp

import (
	"context"
	"io/fs"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/millrace/agent/test/internal/agentproc"
)

func logsOf(bodies ...string) plog.Logs {
	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for _, body := range bodies {
		records.AppendEmpty().Body().SetStr(body)
	}
	return logs
}

// awaitDeadLetter waits until the dead-letter file has the text.
func (a *agent) awaitDeadLetter(t *testing.T, text string) {
	t.Helper()
	dir := os.DirFS(a.dir)
	require.NoError(t, agentproc.Poll(t.Context(), func() (found bool, _ error) {
		err := fs.WalkDir(dir, ".", func(path string, _ fs.DirEntry, _ error) error {
			if strings.Contains(path, "dead") {
				content, _ := fs.ReadFile(dir, path) // or a directory
				found = found || strings.Contains(string(content), text)
			}
			return nil
		})
		return found, err
	}))
}

func TestOnlyTheRecordThatTheCollectorRefusesIsADeadLetter(t *testing.T) {
	for _, out := range protocols {
		t.Run(out, func(t *testing.T) {
			c := startCollector(t, func(logs plog.Logs) error {
				if strings.Contains(strings.Join(describe(logs), ""), "malformed") {
					return status.Error(codes.InvalidArgument, "100% unacceptable")
				}
				return nil
			})
			a := startAgent(t, c.sinkKeys(out))
			export(t, a.addr, out, logsOf("a", "b", "malformed", "c"))
			a.awaitDeadLetter(t, "100% unacceptable")
			assert.Len(t, c.await(t, 3), 3)
		})
	}
}

func TestARecordOverTheCollectorsLimitIsADeadLetter(t *testing.T) {
	for _, compression := range []string{"none", "gzip", "zstd"} {
		t.Run(compression, func(t *testing.T) {
			c := startCollector(t, nil)
			a := startAgent(t, c.sinkKeys("grpc")+"a1.sinks.k1.compression = "+compression)
			export(t, a.addr, "grpc", logsOf("a", strings.Repeat("x", 5<<20), "b"))
			a.awaitDeadLetter(t, "RESOURCE_EXHAUSTED")
			assert.Len(t, c.await(t, 2), 2)
		})
	}
}

type rejectsOne struct {
	plogotlp.UnimplementedGRPCServer
}

func (*rejectsOne) Export(context.Context, plogotlp.ExportRequest) (plogotlp.ExportResponse, error) {
	response := plogotlp.NewExportResponse()
	response.PartialSuccess().SetRejectedLogRecords(1)
	response.PartialSuccess().SetErrorMessage("one is too old")
	return response, nil
}

// grpc-go compresses its response as the request was.
func TestAPartialSuccessFromGRPCIsReported(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	plogotlp.RegisterGRPCServer(server, new(rejectsOne))
	go func() { _ = server.Serve(listener) }() // until Stop
	defer server.Stop()

	for _, compression := range []string{"none", "gzip", "zstd"} {
		a := startAgent(t, "a1.sinks.k1.endpoint = http://"+listener.Addr().String()+"\na1.sinks.k1.compression = "+compression)
		export(t, a.addr, "grpc", logsOf("a", "b"))
		require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) { return strings.Contains(a.Log(), "one is too old"), nil }))
		assert.Contains(t, a.Log(), "rejected_by_server")
	}
}
