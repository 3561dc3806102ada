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
	limit, err := parseMemoryLimit("128MiB")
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

	_, err = parseMemoryLimit("128")
	require.ErrorContains(t, err, "--memory-limit")
}
