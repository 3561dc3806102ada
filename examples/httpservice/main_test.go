//go:build unix

package main

import (
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/producer"
	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// greetAndStop runs the service for one request, and then sends it SIGTERM.
func greetAndStop(t *testing.T, agent *testserver.Server, grace time.Duration) (stderr string, err error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var out strings.Builder
	ended := make(chan error)
	go func() { ended <- run(listener, agent.Addr(), grace, &out) }()

	response, err := http.Get("http://" + listener.Addr().String() + "/hello?name=Ada")
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, "Hello, Ada\n", string(body))

	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
	err = <-ended
	return out.String(), err
}

func TestEveryLogIsStoredBeforeTheServiceEnds(t *testing.T) {
	agent := testserver.New(t)
	_, err := greetAndStop(t, agent, time.Minute)
	require.NoError(t, err)

	events := agent.Events()
	require.Len(t, events, 3)
	for i, message := range []string{"started", "greeted", "stopped"} {
		require.Contains(t, string(events[i].Body), `"msg":"`+message)
		require.Equal(t, "greeter", events[i].Headers.Map()["service"])
	}
}

func TestLogsThatNoAgentTookArePrinted(t *testing.T) {
	agent := testserver.New(t)
	agent.Inject(testserver.Reject)
	stderr, err := greetAndStop(t, agent, 100*time.Millisecond)

	var unsent *producer.UnsentError
	require.ErrorAs(t, err, &unsent)
	require.Contains(t, stderr, `"name":"Ada"`)
	require.Contains(t, stderr, `"msg":"stopped"`)
}
