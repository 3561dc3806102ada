package source

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/agent/internal/procgroup"
	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
)

const (
	// execLogLine is the most bytes of standard error in one log line.
	execLogLine = 4 << 10
	// A process that has left the command's group could keep its pipes open forever.
	// So execPipeGrace limits reading after a stop (lines read after putGrace are counted
	// as dropped), and execStderrWait limits it after the group has ended.
	execPipeGrace  = putGrace + 0.1
	execStderrWait = 1400 * time.Millisecond

	conditionCommandFailed = "command_failed"
	// execRecoveryTime is how long a restarted command must last to count as working.
	execRecoveryTime = 5 * time.Second
)

// runCommand runs the command once: until it has exited and its output has
// ended, or until ctx ends. It then kills the command's descendants.
func (s *execSource) runCommand(ctx context.Context, out component.Output) (hasFailed bool, err error) {
	group, stdout, stderr, err := s.startCommand()
	if err != nil {
		return false, err
	}
	recovery := s.goroutines.AfterFunc(execRecoveryTime, func() { s.health.Clear(conditionCommandFailed) })
	running, abort := context.WithCancel(ctx)
	defer abort()
	putting, stopPutting := component.Outlive(running, putGrace)
	defer stopPutting()
	reading, stopReading := component.Outlive(running, execPipeGrace)
	defer stopReading()
	defer stdout.Close()
	defer afterDone(reading, s.goroutines, func() { stdout.Close() })()

	var readErr error
	read := s.spawn(func() {
		// While the channels are full, the put blocks reading, and so the command.
		readErr = s.readLines(stdout, func(events []event.Event) { _ = s.drops.put(putting, out, events) })
		if readErr != nil {
			abort()
		}
	})
	logged := s.spawn(func() { s.drainStderr(stderr) })

	for _, finished := range []<-chan struct{}{read, group.Exited()} {
		select {
		case <-finished:
		case <-running.Done():
		}
	}
	recovery.Stop()
	stopped := running.Err() != nil
	// Reading continues during End, to get what the command prints as it exits.
	result := group.End(component.Grace(ctx, readGrace))
	select {
	case <-logged:
	case <-reading.Done():
	case <-time.After(execStderrWait):
	}
	stderr.Close()
	<-logged
	<-read
	if errors.Is(readErr, os.ErrClosed) {
		s.health.ReportLoss(component.Loss{Reason: lossStopped}, "the source stopped before it had read all of the command's output")
		readErr = nil
	}
	return s.reportEnd(result, stopped), readErr
}

// startCommand returns the command's group and its output. The pipes are not
// those of [exec.Cmd], which closes them at the exit with lines still unread.
func (s *execSource) startCommand() (_ *procgroup.Group, stdout, stderr io.ReadCloser, err error) {
	cmd := exec.Command(s.args[0], s.args[1:]...)
	var pipes [2]*os.File
	for i, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		ours, theirs, pipeErr := os.Pipe()
		if pipeErr != nil {
			return nil, nil, nil, pipeErr
		}
		defer theirs.Close()
		defer func() {
			if err != nil {
				_ = ours.Close() // err is the more useful error
			}
		}()
		pipes[i], *stream = ours, theirs
	}
	// Standard input stays open and silent, as in Flume: programs such as nc exit at EOF.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, nil, nil, err
	}
	group, err := procgroup.Start(cmd, s.goroutines)
	if err != nil {
		return nil, nil, nil, err
	}
	s.log.Info("started the command", "pid", cmd.Process.Pid)
	return group, pipes[0], pipes[1], nil
}

// spawn runs work on a goroutine, and returns a channel that is closed when it ends.
func (s *execSource) spawn(work func()) <-chan struct{} {
	done := make(chan struct{})
	s.goroutines.Go(nil, func() {
		defer close(done)
		work()
	})
	return done
}

// drainStderr reads to the end, since a full pipe would block the command. A
// read error can only mean that the pipe was closed.
func (s *execSource) drainStderr(stderr io.Reader) {
	if !s.logStderr {
		_, _ = io.Copy(io.Discard, stderr)
		return
	}
	text, err := s.decode(stderr)
	if err != nil {
		return
	}
	log, reader := ownlog.Unlimited(s.log), lines.NewReader(text, execLogLine)
	for {
		line, err := reader.Next()
		if err != nil {
			return
		}
		log.Info("the command wrote to standard error", "text", string(line.Text))
	}
}

// reportEnd logs how the command ended, and raises or clears the condition. A command
// that the source stopped has not failed.
func (s *execSource) reportEnd(result error, stopped bool) (hasFailed bool) {
	status := "exit status 0"
	if result != nil {
		status = result.Error()
	}
	switch {
	case errors.Is(result, procgroup.ErrSurvived):
		s.log.Error("failed to kill the command; it is still running", "error", result)
	case stopped:
		s.log.Info("stopped the command", "result", status)
	case s.restart:
		s.log.Info("the command exited; restarting it", "result", status, "pause", s.restartThrottle)
	default:
		s.log.Info("the command exited; not restarting it, because restart is false", "result", status)
	}
	if stopped || result == nil {
		s.health.Clear(conditionCommandFailed)
		return false
	}
	failure := component.Condition{
		Kind: conditionCommandFailed, Severity: component.Failing, Err: result,
		NextStep: "Fix the command (logStdErr = true logs its errors). Then restart the agent, or set restart = true.",
	}
	if s.restart {
		failure.Severity, failure.NextStep = component.Degraded, "Fix the command (logStdErr = true logs its errors). It runs again after restartThrottle."
	}
	if exit, ok := errors.AsType[*exec.ExitError](result); ok {
		failure.Summary = "the command ended with " + exit.String()
	}
	s.health.Raise(failure)
	return true
}
