//go:build unix

package source

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
	"example.com/millrace/internal/testlog"
)

// An execLog is the agent's log, as its user sees it.
type execLog struct{ testlog.Buffer }

func (l *execLog) has(text string) func() bool {
	return func() bool { return strings.Contains(l.String(), text) }
}

func execScript(t *testing.T, script string, own props, put putFunc) (*rig, *execLog) {
	t.Helper()
	all := props{"shell": "/bin/sh -c", "command": script}
	maps.Copy(all, own)
	r, err := build(t, "exec", all)
	require.NoError(t, err)
	log := new(execLog)
	r.put, r.source.(*execSource).log = put, ownlog.NewLimited(slog.New(console.NewHandler(log)))
	return r.run(), log
}

func execAwait(r *rig, n int) []string {
	r.tb.Helper()
	r.await(func() bool { return len(r.events()) >= n })
	return r.bodies()
}

// execAwaitGone waits until the process or, below zero, the group has been reaped.
func execAwaitGone(r *rig, id string) {
	r.tb.Helper()
	pid, err := strconv.Atoi(id)
	require.NoError(r.tb, err)
	r.await(func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestExecWithoutAShellPassesEachWordAsItIs(t *testing.T) {
	t.Parallel()
	r := start(t, "exec", props{"command": "echo  $HOME\t*;"}, nil)
	assert.Equal(t, []string{"$HOME *;"}, execAwait(r, 1))
}

func TestExecPassesOnAQuietCommandsLineAndKeepsItsInputOpen(t *testing.T) {
	t.Parallel()
	r, _ := execScript(t, "echo; read -r line; echo input ended", props{"batchTimeout": "1h"}, nil)
	execAwait(r, 1)
	r.stop()
	assert.Equal(t, []string{""}, r.bodies())
}

func TestExecLeavesNothingOfAQuietPipeline(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "app.log")
	require.NoError(t, os.WriteFile(path, []byte("x\ny\n"), 0o600))
	r, log := execScript(t, "echo -$$; tail -F '"+path+"' | grep --line-buffered x", props{"restart": "true", "restartThrottle": "0"}, nil)
	for run := 1; run <= 2; run++ {
		if run > 1 {
			r.run()
		}
		execAwait(r, 2*run)
		r.stop()
		require.Len(t, r.bodies(), 2*run)
		execAwaitGone(r, r.bodies()[2*run-2])
	}
	assert.Contains(t, log.String(), "(result signal: terminated)")
}

func TestExecKillsACommandThatIgnoresTheRequestToEnd(t *testing.T) {
	t.Parallel()
	r, log := execScript(t, "trap '' TERM; sleep 900 & echo -$$; wait", nil, nil)
	group := execAwait(r, 1)[0]
	r.stop()
	execAwaitGone(r, group)
	assert.Contains(t, log.String(), "signal: killed")
}

func TestExecStoresWhatItHasReadBeforeItStops(t *testing.T) {
	t.Parallel()
	full := newStall()
	r, _ := execScript(t, `trap 'printf last; exit' TERM; printf '1\n2\n3\n'; while :; do :; done`, props{"batchSize": "1"}, full.put)
	<-full.entered
	r.cancel()
	close(full.release)
	r.stop()
	assert.Equal(t, []string{"1", "2", "3", "last"}, r.bodies())
}

func TestExecCountsWhatAFullChannelCostsAtAStop(t *testing.T) {
	t.Parallel()
	full := newStall()
	r, _ := execScript(t, `printf '1\n2\n3\n'; exec sleep 900`, props{"batchSize": "2"}, full.put)
	<-full.entered
	r.stop()
	assert.EqualValues(t, 3, r.figure("EventDropCount"))
	assert.Equal(t, []component.Loss{{Reason: lossStopped, Events: 3}}, r.losses())
}

func TestExecWaitsForAFullChannelAndDropsNothing(t *testing.T) {
	t.Parallel()
	const count = 50_000 // several times what a pipe holds
	full := newStall()
	r, log := execScript(t, "awk 'BEGIN { for (i = 0; i < 50000; i++) print i }'", nil, full.put)
	<-full.entered
	assert.NotContains(t, log.String(), "exit status")
	close(full.release)
	r.await(log.has("(result exit status 0)"))
	want := make([]string, count)
	for i := range want {
		want[i] = strconv.Itoa(i)
	}
	assert.True(t, slices.Equal(want, r.bodies()))
	assert.Equal(t, 1000, slices.Max(r.batchSizes()))
}

// An execSlowOutput has channels that stay full for longer than their keep-alive.
type execSlowOutput struct{ *rig }

func (execSlowOutput) Put(context.Context, []event.Event) error { return component.ErrFull }

func TestExecOutwaitsTheKeepAliveOfAChannel(t *testing.T) {
	t.Parallel()
	r, err := build(t, "exec", props{"command": "echo kept"})
	require.NoError(t, err)
	require.NoError(t, r.source.Run(t.Context(), execSlowOutput{r}))
	assert.Equal(t, []string{"kept"}, r.bodies())
}

func TestExecReadsTheChildrenOfACommandThatHasExited(t *testing.T) {
	t.Parallel()
	r, _ := execScript(t, "(while kill -0 $$; do :; done; echo late) &", nil, nil)
	assert.Equal(t, []string{"late"}, execAwait(r, 1))
}

func TestExecRestartsAfterItsPause(t *testing.T) {
	t.Parallel()
	r, log := execScript(t, "printf run; exit 3", props{"restart": "true", "restartThrottle": "1"}, nil)
	assert.Equal(t, []string{"run", "run", "run"}, execAwait(r, 3)[:3])
	assert.Contains(t, log.String(), "(result exit status 3, pause 1ms)")

	r, log = execScript(t, "echo run", props{"restart": "true", "restartThrottle": "1h"}, nil)
	r.await(log.has(", pause "))
	r.stop()
	assert.Equal(t, []string{"run"}, r.bodies())
}

func TestExecIsFailingOnceItsCommandHasFailed(t *testing.T) {
	t.Parallel()
	r, _ := execScript(t, "exit 1", nil, nil)
	r.await(func() bool { return len(r.conditions()) > 0 })
	failure := r.health.Conditions()[0]
	assert.Equal(t, component.Failing, failure.Severity)
	assert.Equal(t, "the command ended with exit status 1", failure.Summary)
}

func TestExecIsDegradedUntilARestartedCommandSucceeds(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "ready")
	r, _ := execScript(t, "test -e '"+path+"'", props{"restart": "true", "restartThrottle": "1"}, nil)
	r.await(func() bool { return len(r.conditions()) > 0 })
	assert.Equal(t, component.Degraded, r.health.Conditions()[0].Severity)
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	r.await(func() bool { return len(r.conditions()) == 0 })
}

func TestExecLogsTheStatusOfAShellThatFoundNoScript(t *testing.T) {
	t.Parallel()
	r, log := execScript(t, "echo hello", props{"shell": "/bin/sh"}, nil)
	r.await(log.has("(result exit status "))
	assert.Empty(t, r.events())
}

func TestExecDrainsStandardErrorThatItDoesNotLog(t *testing.T) {
	t.Parallel()
	r, log := execScript(t, `awk 'BEGIN { for (i = 0; i < 50000; i++) print "noise" }' >&2 && echo done`, nil, nil)
	assert.Equal(t, []string{"done"}, execAwait(r, 1))
	r.stop()
	assert.NotContains(t, log.String(), "noise")
}

func TestExecLogsEveryLineOfStandardErrorAsText(t *testing.T) {
	t.Parallel()
	script := `awk 'BEGIN { for (i = 0; i < 50; i++) print "noise" }' >&2; printf '\033[2J%%s\rerror: forged\377' >&2`
	r, log := execScript(t, script, props{"logStdErr": "true"}, nil)
	r.await(log.has("(result exit status "))
	assert.Equal(t, 50, strings.Count(log.String(), "(text noise)"))
	assert.Contains(t, log.String(), `(text \x1b[2J%s\rerror: forged\xff)`)
	assert.Empty(t, r.events())
}

func TestExecEndsItsCommandAfterAPanic(t *testing.T) {
	t.Parallel()
	r, _ := execScript(t, "echo $$; exec sleep 900", nil, func(_ context.Context, events []event.Event) error {
		panic(string(events[0].Body))
	})
	pid := (<-r.panics).(string)
	r.stop()
	execAwaitGone(r, pid)
}
