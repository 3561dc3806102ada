package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
)

func TestADrainNamesAFailingSinkInItsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status := agent.Status{
			State:    component.StateStart,
			Channels: []component.Status{{Fill: component.Fill{Events: 7}}},
			Sinks:    []component.Status{{Name: "k", Err: errors.New("no\nroute"), Counts: map[string]int64{"EventDrainSuccessCount": 3}}},
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*drainLineInterval+time.Second)
		defer cancel()
		var out strings.Builder
		showDrain(ctx, console.New(&out), slog.New(console.NewHandler(&out)), func() agent.Status { return status })
		require.Equal(t, 2, strings.Count(out.String(), ` draining: 3 events delivered, 7 left; sink k is failing: no\nroute`+"\n"), out.String())
	})
}

func TestADrainMentionsDeadLettersAndAReplayDeliversThem(t *testing.T) {
	inDirWith(t, map[string]string{"f": smallAgent})
	command := func(name string, flags ...string) outcome {
		return run(t, "", append([]string{name, "-n", "a1", "-f", "f", "--state-dir", "state"}, flags...)...)
	}
	const unusedStateDir = "no agent has run in"
	require.Contains(t, command("replay").stderr, unusedStateDir)
	first := command("agent", "--drain")
	require.Equal(t, "drained: 0 events delivered, and every channel is empty\n", first.stdout)
	require.Contains(t, first.stderr, unusedStateDir)
	require.Equal(t, outcome{exitOK, "no dead letters to replay\n", ""}, command("replay"))

	dirs, err := filepath.Glob("state/a1-*")
	require.NoError(t, err)
	letters := `{"body":"a","component":"sink k"}` + "\n" + `{"body":"b","component":"sink gone"}` + "\n" + `{"body":"c","component":"source r"}`
	require.NoError(t, os.WriteFile(filepath.Join(dirs[0], "dead-letter.jsonl"), []byte(letters), 0o600))
	got := command("agent", "--drain", "--dead-letter-limit", "1MiB")
	require.Equal(t, exitOK, got.status)
	require.Contains(t, got.stderr, "dead letters remain")
	require.NotContains(t, got.stderr, unusedStateDir)

	got = command("replay")
	require.Equal(t, exitFailure, got.status)
	require.Contains(t, got.stdout, "sink gone: 0 dead letters delivered, 1 kept\nsink k: 1 dead letter delivered, 0 kept\nsource r: 1 dead letter delivered, 0 kept")
	require.Contains(t, got.stderr, `agent a1 has no sink "gone"`)
}

func TestTheDeadLetterLimitIsASize(t *testing.T) {
	for text, want := range map[string]int64{"": agent.DefaultDeadLetterLimit, "2 gib": 2 << 30, "0": -1} {
		limit, _, err := (&agentFlags{deadLetterLimit: text}).limits()
		require.NoError(t, err)
		require.Equal(t, want, limit, text)
	}
	_, _, err := (&agentFlags{deadLetterLimit: "lots"}).limits()
	require.ErrorContains(t, err, "--dead-letter-limit")
}
