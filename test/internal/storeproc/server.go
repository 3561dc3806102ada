//go:build linux

// Package storeproc runs a store with an HTTP interface, such as OpenSearch, as a child process of a test.
package storeproc

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
)

const nobody = 65534

// A Server is a store that listens on loopback, and keeps its port and data over a restart.
type Server struct {
	Addr, Dir string
	Args      []string
	ReadyPath string // responds with success once the server is ready

	t   *testing.T
	env []string
	cmd *exec.Cmd
}

// New returns a server with an empty directory. Set Args and ReadyPath, and then call Start.
func New(t *testing.T, port string) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "millrace-store") //nolint:usetesting // another user must reach it
	require.NoError(t, err)
	s := &Server{t: t, Addr: "127.0.0.1:" + port, Dir: dir}
	t.Cleanup(func() {
		s.Kill()
		require.NoError(t, os.RemoveAll(dir))
	})
	return s
}

// Start returns once the server is ready.
func (s *Server) Start() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.Dir, "output"))
	require.NoError(s.t, err)
	defer log.Close()
	cmd := exec.Command(s.Args[0], s.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.Dir, append(os.Environ(), s.env...), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if os.Getuid() == 0 { // OpenSearch does not run as root
		require.NoError(s.t, runAsNobody(cmd))
	}
	require.NoError(s.t, cmd.Start())
	s.cmd = cmd
	// On a busy machine OpenSearch needs most of a minute.
	err = agentproc.PollFor(s.t.Context(), 3*time.Minute, func() (bool, error) {
		_, err := s.Try(http.MethodGet, s.ReadyPath, "")
		return err == nil, nil
	})
	output, _ := os.ReadFile(log.Name()) // only explains a failure
	require.NoError(s.t, err, "%s", output)
}

func runAsNobody(cmd *exec.Cmd) error {
	attr := cmd.SysProcAttr
	err := os.Chown(cmd.Dir, nobody, nobody)
	if !errors.Is(err, syscall.EINVAL) {
		attr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		return err
	}
	// Root is the only user of this user namespace. In a nested one it can have another id.
	ids := []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}}
	attr.Cloneflags, attr.UidMappings, attr.GidMappings = syscall.CLONE_NEWUSER, ids, ids
	return nil
}

// Kill kills the server, and waits for it to exit.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL) // fails only if it has exited
		_ = s.cmd.Wait()                                      // reports the kill
		s.cmd = nil
	}
}

// Try returns the body of a successful response.
func (s *Server) Try(method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.Addr+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return strings.TrimSpace(string(text)), err
}

// Call is like Try, and fails the test on an error.
func (s *Server) Call(method, path, body string) string {
	s.t.Helper()
	text, err := s.Try(method, path, body)
	require.NoError(s.t, err)
	return text
}
