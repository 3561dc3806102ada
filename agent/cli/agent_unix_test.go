//go:build unix

package cli

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnAgentReloadsOnSIGHUPAndStopsOnSIGTERM(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	inDirWith(t, map[string]string{"f": smallAgent})
	cmd := exec.CommandContext(t.Context(), self, "agent", "-n", "a1", "-f", "f", "--state-dir", "state", "--no-reload-conf")
	cmd.Env = append(os.Environ(), asCommand+"=1")
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewScanner(stderr)
	await := func(text string) {
		for !strings.Contains(lines.Text(), text) {
			require.True(t, lines.Scan(), "the log ended before %q", text)
		}
	}

	await("agent started")
	require.NoError(t, os.WriteFile("f", []byte(smallAgent+"a1.channels.c.capacity = many\n"), 0o600))
	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	await("f:9: error")
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	await("agent stopped")
	require.NoError(t, cmd.Wait())
}
