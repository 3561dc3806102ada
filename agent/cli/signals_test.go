//go:build unix

package cli

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/testserver"
)

type process struct {
	*exec.Cmd
	stdin  io.Writer
	stdout io.Closer
	stderr *bufio.Reader
}

func startProcess(t *testing.T, args ...string) process {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommand+"=1")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return process{cmd, stdin, stdout, bufio.NewReader(stderr)}
}

func (p process) wait() outcome {
	rest, _ := io.ReadAll(p.stderr)
	_ = p.Wait()
	return outcome{status: p.ProcessState.ExitCode(), stderr: string(rest)}
}

func TestASignalEndsListenCleanly(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p := startProcess(t, "listen", "127.0.0.1:0")
		require.Zero(t, run(t, "a\nb\n", "send", "--to", listeningAddress(t, p.stderr)))
		require.NoError(t, p.Process.Signal(signal))
		require.Equal(t, outcome{stderr: "received 2 events\n"}, p.wait())
	}
}

func TestAClosedPipeDoesNotKillListen(t *testing.T) {
	p := startProcess(t, "listen", "127.0.0.1:0")
	require.NoError(t, p.stdout.Close())
	require.Contains(t, run(t, "a\n", "send", "--retry-for", "0", "--to", listeningAddress(t, p.stderr)).stderr, "FAILED")
	require.Equal(t, exitFailure, p.wait().status)
}

func TestSendFlushesAtOneSignalAndEndsAtTwo(t *testing.T) {
	for want, next := range map[string]func(process, *testserver.Server){
		"1 line stored":                          func(_ process, agent *testserver.Server) { agent.Clear() },
		"0 lines stored, and perhaps the next 1": func(p process, _ *testserver.Server) { require.NoError(t, p.Process.Signal(os.Interrupt)) },
	} {
		agent := testserver.New(t)
		agent.Inject(testserver.Hang)
		p := startProcess(t, "send", "--to", agent.Addr())
		_, err := io.WriteString(p.stdin, "line\n")
		require.NoError(t, err)
		require.NoError(t, agent.WaitCalls(t.Context(), 1))

		require.NoError(t, p.Process.Signal(syscall.SIGTERM))
		notice, err := p.stderr.ReadString('\n')
		require.NoError(t, err)
		require.Contains(t, notice, "signal again")

		next(p, agent)
		got := p.wait()
		require.Equal(t, exitFailure, got.status)
		require.Contains(t, got.stderr, "millrace send: interrupted\nmillrace send: "+want+"\n")
	}
}

func TestAnInterruptedDrainNamesTheSignalAsItsCause(t *testing.T) {
	next := testserver.New(t)
	next.Inject(testserver.Reject)
	inDirWith(t, map[string]string{"f": agentOf(map[string]string{
		"sources.r": "type=seq", "sinks.k": "type=avro hosts=" + next.Addr(),
	})})
	interrupt := func(flags ...string) outcome {
		p := startProcess(t, append([]string{"agent", "-n", "a", "-f", "f", "--state-dir", "state"}, flags...)...)
		for line := ""; !strings.Contains(line, "FAILED"); {
			var err error
			line, err = p.stderr.ReadString('\n')
			require.NoError(t, err)
		}
		require.NoError(t, p.Process.Signal(os.Interrupt))
		return p.wait()
	}
	require.Equal(t, exitOK, interrupt().status)
	got := interrupt("--drain")
	require.Equal(t, exitFailure, got.status)
	require.Contains(t, got.stderr, "the drain was interrupted: stopped by a signal\n")
}

func TestASignalThatArrivesTwiceAtOnceCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals, taken := make(chan os.Signal), make(chan string, 2)
		go countSignals(t.Context(), signals, func() { taken <- "stop" }, func() { taken <- "abort" })
		signals <- syscall.SIGTERM
		signals <- syscall.SIGTERM
		time.Sleep(duplicateSignalWindow)
		require.Len(t, taken, 1)
		signals <- syscall.SIGTERM
		require.Equal(t, []string{"stop", "abort"}, []string{<-taken, <-taken})
	})
}
