package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const printed = `"order 1041 paid" map["app":"shop" "card":"************1111"]
"order 1041 shipped" map["app":"shop"]
`

func TestEventsPassTheInterceptorsAndReachTheSink(t *testing.T) {
	t.Setenv("STATE_DIRECTORY", t.TempDir())
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Equal(t, printed, out.String())
}

func TestWhatTheSinkCouldNotTakeComesInTheNextRun(t *testing.T) {
	t.Setenv("STATE_DIRECTORY", t.TempDir())
	reader, broken := io.Pipe()
	require.NoError(t, reader.Close())
	require.NoError(t, run(t.Context(), broken))

	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Equal(t, printed+printed, out.String())
}
