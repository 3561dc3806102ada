package cli

import (
	"log/slog"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/component"
)

func TestAMemoryLimitSizesTheHeapAndTheDefaultChannel(t *testing.T) {
	registry, before := builtin.Registry(), debug.SetMemoryLimit(-1)
	_, limit, err := (&agentFlags{memoryLimit: "128MiB"}).limits()
	require.NoError(t, err)
	restore := limitMemory(limit, slog.New(slog.DiscardHandler))
	forGo := debug.SetMemoryLimit(-1)
	kind, err := registry.Channels.Find("type", "memory")
	require.NoError(t, err)
	channel := kind.New()
	restore()

	require.EqualValues(t, 88<<20, forGo)
	require.Equal(t, before, debug.SetMemoryLimit(-1))
	_, err = component.Build(channel, nil, component.Setup{})
	require.NoError(t, err)
	require.Equal(t, forGo/3, channel.Fill().ByteCapacity)

	_, _, err = (&agentFlags{memoryLimit: "128"}).limits()
	require.ErrorContains(t, err, "--memory-limit")
}
