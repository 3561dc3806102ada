//go:build unix

package control

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// callAt makes the test binary a client of the server in that directory.
const callAt = "MILLRACE_TEST_CALL_AT"

func TestAnotherUserCannotReachTheSocket(t *testing.T) {
	if dir := os.Getenv(callAt); dir != "" {
		_, err := echo.Call(t.Context(), dir, "", nil)
		require.NoError(t, err)
		return
	}
	// Only the socket's own mode protects it here, as after a careless chmod of the directory.
	dir, err := os.MkdirTemp("/tmp", "millrace") //nolint:usetesting // only their owner can enter the test's own
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))
	serveIn(t, dir, echo.Handle(func(context.Context, string, func(int)) (string, error) { return "", nil }))
	_, err = echo.Call(t.Context(), dir, "", nil)
	require.NoError(t, err)
	info, err := os.Stat(filepath.Join(dir, socketName))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode().Perm())
	if os.Geteuid() != 0 {
		t.Skip("the socket's mode is right, but only root can try it as another user")
	}

	self, err := os.Executable()
	require.NoError(t, err)
	program, err := os.ReadFile(self)
	require.NoError(t, err)
	client := filepath.Join(dir, "client")
	require.NoError(t, os.WriteFile(client, program, 0o700))
	require.NoError(t, os.Chmod(client, 0o755))
	callAsNobody := func() (string, error) {
		cmd := exec.CommandContext(t.Context(), client, "-test.run=^"+t.Name()+"$")
		cmd.Dir, cmd.Env = dir, []string{callAt + "=" + dir}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := callAsNobody()
	require.Error(t, err)
	require.Contains(t, out, syscall.EACCES.Error())

	require.NoError(t, os.Chmod(filepath.Join(dir, socketName), 0o666))
	out, err = callAsNobody()
	require.NoError(t, err, "the mode is what refused it: %s", out)
}
