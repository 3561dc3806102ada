package measure

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// A Command is a child process that is measured from its start to its exit.
type Command struct {
	Stderr bytes.Buffer // complete once Wait or Stop has returned

	cmd    *exec.Cmd
	began  time.Time
	memory float64
}

// Start starts a program. The caller must call [Command.Wait] or [Command.Stop].
func Start(ctx context.Context, stdout io.Writer, program string, args ...string) (*Command, error) {
	c := &Command{cmd: exec.CommandContext(ctx, program, args...), began: time.Now()}
	c.cmd.Stdout, c.cmd.Stderr = stdout, &c.Stderr
	return c, c.cmd.Start()
}

// PID returns the id of the process.
func (c *Command) PID() int { return c.cmd.Process.Pid }

// Wait waits for the exit. Until then it reads the peak memory, which an exited process no
// longer has, at intervals of 2% of the time so far and no less than minInterval.
func (c *Command) Wait(minInterval time.Duration) error {
	exited := make(chan error)
	go func() { exited <- c.cmd.Wait() }()
	for {
		select {
		case <-time.After(max(time.Since(c.began)/50, minInterval)):
			c.memory = max(c.memory, PeakMemory(c.cmd.Process.Pid))
		case err := <-exited:
			if err != nil {
				return fmt.Errorf("%s: %w\n%s", c.cmd, err, &c.Stderr)
			}
			return nil
		}
	}
}

// Stop sends SIGTERM and waits for the exit.
func (c *Command) Stop() error {
	c.memory = PeakMemory(c.cmd.Process.Pid)
	_ = c.cmd.Process.Signal(syscall.SIGTERM) // if the process has exited, Wait reports why
	return c.Wait(time.Second)
}

// Sample returns the cost of the events that the command handled, including its
// start-up. Call it as soon as the command has exited.
func (c *Command) Sample(events int64) Sample {
	s := NewSample(events, time.Since(c.began), c.cmd.ProcessState.UserTime()+c.cmd.ProcessState.SystemTime())
	s.Memory = c.memory
	return s
}
