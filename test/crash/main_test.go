//go:build unix

package crash_test

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	// The tests run this code in another process. The import makes a change to it void their cached result.
	_ "example.com/millrace/agent/cli"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

var (
	millrace agentproc.Binary
	quiet    = slog.New(slog.DiscardHandler) // every kill would be logged
)

func TestMain(m *testing.M) {
	var status int
	agentproc.WithBinary(func(built agentproc.Binary) {
		millrace = built
		goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) { status = code }))
	})
	os.Exit(status)
}

const sourceKeys = `
agent.sources = in
agent.sources.in.type = avro
agent.sources.in.bind = 127.0.0.1
agent.sources.in.port = 0
agent.sources.in.channels = held
agent.channels = held
`

// launch starts an agent whose source feeds the channel held, which keys must describe.
func launch(t *testing.T, dir, keys string) *agentproc.Agent {
	t.Helper()
	conf := filepath.Join(dir, "flume.conf")
	require.NoError(t, os.WriteFile(conf, []byte(sourceKeys+keys), 0o600))
	agent, err := millrace.Launch(conf)
	require.NoError(t, err)
	t.Cleanup(agent.Close)
	return agent
}

func rpcSinkKeys(t *testing.T, next *testserver.Server) string {
	t.Helper()
	host, port, err := net.SplitHostPort(next.Addr())
	require.NoError(t, err)
	return fmt.Sprintf(`
agent.sinks = out
agent.sinks.out.channel = held
agent.sinks.out.type = avro
agent.sinks.out.hostname = %s
agent.sinks.out.port = %s
`, host, port)
}

// connect waits for the agent to listen.
func connect(t *testing.T, agent *agentproc.Agent) rpcclient.RpcClient {
	t.Helper()
	addr, err := agent.Addr(t.Context(), "in")
	require.NoError(t, err)
	client, err := rpcclient.New(rpcclient.Properties{"hosts": "h1", "hosts.h1": addr}, rpcclient.WithLogger(quiet))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}
