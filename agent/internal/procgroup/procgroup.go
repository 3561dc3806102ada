// Package procgroup runs a command so that it and its descendants end together:
// on request, or when this process dies. It uses a process group on Unix and a
// job object on Windows. A descendant that leaves the group, as a daemon does,
// is not followed.
package procgroup

import (
	"errors"
	"os/exec"
	"runtime"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
)

const (
	// killWait is how long killed processes get to disappear.
	killWait = 200 * time.Millisecond
	// pollEvery is the interval between checks for descendants, whose exit sends no signal.
	pollEvery = 5 * time.Millisecond
)

// ErrSurvived means that the command could not be killed: it belongs to another
// user, say, or is stuck in the kernel.
var ErrSurvived = errors.New("the command could not be killed")

var errInterrupted = errors.New("a panic interrupted the start of the command, or the wait for it")

// A Group is a started command and its descendants.
type Group struct {
	members members
	exited  chan struct{}
	result  error // of the command, once exited is closed
}

// Run is like [exec.Cmd.Run], and kills whatever the command leaves behind.
func Run(cmd *exec.Cmd) error {
	g, err := Start(cmd, new(component.Goroutines))
	if err != nil {
		return err
	}
	<-g.exited
	return g.End(0)
}

// Start starts cmd in a new group, and takes over the waiting for it. The caller
// must call [Group.End], once, even if the command exits by itself.
func Start(cmd *exec.Cmd, goroutines *component.Goroutines) (*Group, error) {
	g := &Group{exited: make(chan struct{}), result: errInterrupted}
	started := make(chan error, 2)
	goroutines.Go(nil, func() {
		defer close(g.exited)
		defer func() { started <- errInterrupted }() // read only after a panic
		// Linux sends Pdeathsig when the thread that started the command exits.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := g.members.start(cmd)
		started <- err
		if err == nil {
			g.result = cmd.Wait()
		}
	})
	if err := <-started; err != nil {
		return nil, err
	}
	return g, nil
}

// Exited is closed once the command itself has exited. Its descendants may live on.
func (g *Group) Exited() <-chan struct{} { return g.exited }

// End asks the group to end, and kills what is left of it after grace. It waits
// at most 200 ms more, and returns what [exec.Cmd.Wait] did, or [ErrSurvived].
func (g *Group) End(grace time.Duration) error {
	g.members.terminate()
	defer g.members.release()
	if !g.goneWithin(grace) {
		g.members.kill()
		g.goneWithin(killWait)
	}
	if !background.IsClosed(g.exited) {
		return ErrSurvived
	}
	return g.result
}

func (g *Group) goneWithin(limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for !background.IsClosed(g.exited) || !g.members.gone() {
		if !time.Now().Before(deadline) {
			return false
		}
		time.Sleep(pollEvery)
	}
	return true
}
