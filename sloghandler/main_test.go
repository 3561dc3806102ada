package sloghandler_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const maxEventSize = 4096

// A pipeline is a producer and its agent, connected in memory.
type pipeline struct {
	*producer.Producer
	agent *testserver.Server
}

func newPipeline(t *testing.T, config producer.Config) pipeline {
	t.Helper()
	network := new(testserver.Network)
	agent := testserver.New(t, testserver.WithNetwork(network))
	props := agent.Properties()
	props[rpcclient.KeyMaxEventSize] = "4096"
	client, err := rpcclient.New(props, rpcclient.WithDialer(network.Dial))
	require.NoError(t, err)
	p := producer.New(client, config)
	t.Cleanup(func() {
		_ = p.Close(t.Context())
		require.NoError(t, client.Close())
	})
	return pipeline{p, agent}
}

func (p pipeline) events(t *testing.T) []event.Event {
	t.Helper()
	require.NoError(t, p.Flush(t.Context()))
	return p.agent.Events()
}

func (p pipeline) bodies(t *testing.T) []string {
	t.Helper()
	var bodies []string
	for _, e := range p.events(t) {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

// captureStderr returns a function that reads what was written to os.Stderr.
func captureStderr(t *testing.T) func() string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	original := os.Stderr
	os.Stderr = file
	t.Cleanup(func() {
		os.Stderr = original
		require.NoError(t, file.Close())
	})
	return func() string {
		text, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(text)
	}
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, os.ErrClosed }
