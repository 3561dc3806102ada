package main

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/rpcserver"
	"example.com/millrace/testserver"
)

func TestRunsFromAnyDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, nil))
	require.Regexp(t, `all \d{3} lines arrived intact\n$`, out.String())
}

func TestEachServerStoresItsHalfOfAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("in.log", []byte("same\r\n\nsame\n\xff\nlast"), 0o600))
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, []string{"in.log"}))
	require.Contains(t, out.String(), "primary stored 2, from line 1 to line 2\nbackup stored 3, from line 3 to line 5\n")

	require.ErrorIs(t, run(t.Context(), &out, []string{"absent.log"}), os.ErrNotExist)
}

func TestFailsIfAServerLosesWhatItAcknowledged(t *testing.T) {
	lose := testserver.WithHandler(rpcserver.HandlerFunc(func(context.Context, []event.Event) error { return nil }))
	err := failOver(t.Context(), io.Discard, eventsOf([]byte("same\nsame\n")), testserver.New(t), testserver.New(t, lose))
	require.EqualError(t, err, "line 2 is missing")
}

func TestFailsIfALineChanges(t *testing.T) {
	require.EqualError(t, compare(eventsOf([]byte("a\nb\n")), eventsOf([]byte("a\nB\n"))), "line 2 arrived changed")
}
