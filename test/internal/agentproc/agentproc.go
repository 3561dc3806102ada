// Package agentproc builds the millrace binary and runs its agent as a child
// process, for tests and benchmarks.
package agentproc

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"
)

// Name is the name of the agent in every configuration file that is run.
const Name = "agent"

// A Binary is the path of a millrace program.
type Binary string

// Build compiles the command millrace into dir.
func Build(ctx context.Context, dir string) (Binary, error) {
	path := filepath.Join(dir, "millrace")
	build := exec.CommandContext(ctx, "go", "build", "-o", path, "example.com/millrace/cmd/millrace")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building millrace: %w\n%s", err, out)
	}
	return Binary(path), nil
}

// WithBinary is for a TestMain. It builds millrace in a temporary directory, calls run, and
// removes the directory. It ends the process if it cannot.
func WithBinary(run func(Binary)) {
	dir, err := os.MkdirTemp("", "millrace")
	if err != nil {
		log.Fatal(err)
	}
	binary, err := Build(context.Background(), dir)
	if err == nil {
		run(binary)
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

// An Agent is one run of millrace agent.
type Agent struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	err     error // of the process, once exited is closed
}

// Launch starts an agent on the file conf, and returns without waiting for it.
// Its state and its log go in that file's directory. The caller must stop or close it.
func (b Binary) Launch(conf string, args ...string) (*Agent, error) {
	dir := filepath.Dir(conf)
	log, err := os.Create(filepath.Join(dir, "millrace.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	args = append([]string{"agent", "-n", Name, "-f", conf, "--state-dir", filepath.Join(dir, "state")}, args...)
	a := &Agent{cmd: exec.Command(string(b), args...), logPath: log.Name(), exited: make(chan struct{})}
	a.cmd.Stdout, a.cmd.Stderr, a.cmd.SysProcAttr = log, log, KillWithParent()
	// An agent whose --state-dir is not the default leaves a pointer in the default one.
	a.cmd.Env = append(a.cmd.Environ(), "STATE_DIRECTORY="+filepath.Join(dir, "state"))
	a.cmd.Env = append(a.cmd.Env, "AWS_EC2_METADATA_DISABLED=true") // tests reach only loopback
	if err := a.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(a.exited)
		a.err = a.cmd.Wait()
	}()
	return a, nil
}

// Addr waits until the named source listens, and returns its host:port.
func (a *Agent) Addr(ctx context.Context, source string) (string, error) {
	return a.awaitLog(ctx, `listening \(source `+regexp.QuoteMeta(source)+`, address ([\d.:]+)[,)]`)
}

// awaitLog returns the first group of pattern, once the log has a match.
func (a *Agent) awaitLog(ctx context.Context, pattern string) (string, error) {
	line := regexp.MustCompile(pattern)
	var match []string
	err := Poll(ctx, func() (bool, error) {
		if a.hasExited() {
			return false, fmt.Errorf("the agent exited with %s", a.cmd.ProcessState)
		}
		match = line.FindStringSubmatch(a.Log())
		return match != nil, nil
	})
	if err != nil {
		return "", fmt.Errorf("waiting for %#q in the log: %w\n%s", pattern, err, a.Log())
	}
	return match[1], nil
}

// Stop sends SIGTERM, and reports an error unless the agent then exits with status 0.
func (a *Agent) Stop(ctx context.Context) error {
	err := a.cmd.Process.Signal(syscall.SIGTERM)
	if err == nil {
		err = Poll(ctx, func() (bool, error) { return a.hasExited(), nil })
	}
	a.Close()
	if err := errors.Join(err, a.err); err != nil {
		return fmt.Errorf("stopping the agent: %w\n%s", err, a.Log())
	}
	return nil
}

// Kill is like [Agent.Close], and reports an error if the agent had already exited.
func (a *Agent) Kill() error {
	a.Close()
	if a.cmd.ProcessState.Exited() {
		return fmt.Errorf("the agent had already exited with %s\n%s", a.cmd.ProcessState, a.Log())
	}
	return nil
}

// Close sends SIGKILL, and waits for the agent to exit.
func (a *Agent) Close() {
	_ = a.cmd.Process.Kill() // fails only if the process has exited
	<-a.exited
}

func (a *Agent) hasExited() bool {
	select {
	case <-a.exited:
		return true
	default:
		return false
	}
}

// Signal sends the agent a signal.
func (a *Agent) Signal(signal os.Signal) error { return a.cmd.Process.Signal(signal) }

// PID returns the agent's process id.
func (a *Agent) PID() int { return a.cmd.Process.Pid }

// Log returns all that the agent has logged.
func (a *Agent) Log() string {
	text, err := os.ReadFile(a.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Poll calls check until it reports true or fails, for at most a minute. It is
// for changes in another process, which sends no notification. Each pause is 2% of
// the time so far, so that a long wait uses little CPU and a short one is timed accurately.
func Poll(ctx context.Context, check func() (bool, error)) error {
	return PollFor(ctx, time.Minute, check)
}

// PollFor is like [Poll], with another time limit.
func PollFor(ctx context.Context, limit time.Duration, check func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for begin := time.Now(); ; {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(time.Since(begin)/50, 500*time.Microsecond)):
		}
	}
}
