package procgroup_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/procgroup"
)

// scriptVar makes the test binary a parent that runs the script in a group.
const scriptVar = "PROCGROUP_TEST_SCRIPT"

func TestMain(m *testing.M) {
	if script := os.Getenv(scriptVar); script != "" {
		cmd := exec.Command("/bin/sh", "-c", script)
		cmd.Stdout = os.Stdout
		if _, err := procgroup.Start(cmd, new(component.Goroutines)); err != nil {
			panic(err)
		}
		_, _ = os.Stdout.WriteString("started\n") // the test waits for it
		_, _ = io.Copy(io.Discard, os.Stdin)      // until it is killed
		return
	}
	goleak.VerifyTestMain(m)
}

// outputOf returns the output of cmd, which ends once no process holds it open.
func outputOf(t *testing.T, cmd *exec.Cmd, start func() error) *bufio.Reader {
	t.Helper()
	ours, theirs, err := os.Pipe()
	require.NoError(t, err)
	defer theirs.Close()
	t.Cleanup(func() { require.NoError(t, ours.Close()) })
	require.NoError(t, ours.SetReadDeadline(time.Now().Add(20*time.Second)))
	cmd.Stdout = theirs
	require.NoError(t, start())
	return bufio.NewReader(ours)
}

func awaitLine(t *testing.T, output *bufio.Reader) {
	t.Helper()
	_, err := output.ReadString('\n')
	require.NoError(t, err)
}

func TestEndGivesChildrenTheirGraceAndLeavesNoZombie(t *testing.T) {
	cmd := exec.Command("/bin/sh", "-c", `(trap 'sleep 0.05; echo tidied; exit' TERM; echo; while :; do :; done) & wait`)
	var group *procgroup.Group
	output := outputOf(t, cmd, func() (err error) {
		group, err = procgroup.Start(cmd, new(component.Goroutines))
		return err
	})
	awaitLine(t, output)
	require.EqualError(t, group.End(20*time.Second), "signal: terminated")
	require.ErrorIs(t, syscall.Kill(-cmd.Process.Pid, 0), syscall.ESRCH)
	rest, err := io.ReadAll(output)
	require.NoError(t, err)
	require.Equal(t, "tidied\n", string(rest))
}

func TestRunKillsWhatTheCommandLeavesBehind(t *testing.T) {
	cmd := exec.Command("/bin/sh", "-c", "trap '' TERM; sleep 900 &")
	_, err := io.ReadAll(outputOf(t, cmd, func() error { return procgroup.Run(cmd) }))
	require.NoError(t, err)
}

func TestAGroupEndsWhenItsParentIsKilled(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	parent := exec.CommandContext(t.Context(), self)
	parent.Env = append(os.Environ(), scriptVar+"=trap '' HUP TERM; sleep 900 & echo; wait")
	_, err = parent.StdinPipe()
	require.NoError(t, err)
	output := outputOf(t, parent, parent.Start)
	awaitLine(t, output)
	awaitLine(t, output)

	require.NoError(t, parent.Process.Kill())
	require.EqualError(t, parent.Wait(), "signal: killed")
	_, err = io.ReadAll(output)
	require.NoError(t, err)
}
