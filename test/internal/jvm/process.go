package jvm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A Process is a running JVM. It exits when it is closed or when this process
// exits, even by a crash. It is safe for concurrent use.
type Process struct {
	name string
	cmd  *exec.Cmd
	log  logTail
	kill func()

	mu        sync.Mutex // held from a request until its response
	requests  *json.Encoder
	responses *json.Decoder
}

// An Exception is what Java threw, followed by its causes.
type Exception string //nolint:errname // Java's word for it

func (e Exception) Error() string { return string(e) }

// Heap is the limit on each JVM's heap, unless an option gives another.
const Heap = "2g"

// Quick returns options for a JVM that starts faster, and is slower once warm.
func Quick() []string { return []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"} }

// Start runs a class in a JVM with the given options. The caller must close it.
func (b *Build) Start(options []string, class string, args ...string) (*Process, error) {
	classpath := filepath.Join(b.dir, "classes") + string(os.PathListSeparator) + filepath.Join(b.dir, "lib", "*")
	p := &Process{name: b.name, cmd: exec.Command("java", slices.Concat(
		[]string{"-Xmx" + Heap, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-classpath", classpath},
		options, []string{"millrace." + class}, args)...)}
	p.cmd.Stderr = &p.log
	stdin, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("%s: %w", b.name, err)
	}
	p.requests, p.responses = json.NewEncoder(stdin), json.NewDecoder(stdout)
	p.kill = sync.OnceFunc(func() {
		_ = p.cmd.Process.Kill() // fails only if the process has exited
		_ = p.cmd.Wait()         // reports the kill
	})
	return p, nil
}

// Call runs one request and decodes its result. Java cannot be told to abandon
// a request, so the JVM is killed if ctx ends first.
func (p *Process) Call(ctx context.Context, request, result any) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer context.AfterFunc(ctx, p.kill)()

	response := struct {
		Result any
		Error  Exception
	}{Result: result}
	err := p.requests.Encode(request)
	if err == nil {
		err = p.responses.Decode(&response)
	}
	if err != nil {
		p.kill()
		return fmt.Errorf("%s: Java did not respond: %w\n%s", p.name, errors.Join(ctx.Err(), err), p.Log())
	}
	if response.Error != "" {
		return response.Error
	}
	return nil
}

// Close kills the JVM, as a crash would, and waits for it to exit.
func (p *Process) Close() { p.kill() }

// Stop sends SIGTERM, on which the program shuts down cleanly, and waits for the JVM to exit.
func (p *Process) Stop(ctx context.Context) error {
	defer p.kill()
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	defer context.AfterFunc(ctx, p.kill)()

	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.responses.Decode(new(any)) // no request is pending, so this returns when the pipe closes
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%s: stopping Java: %w\n%s", p.name, err, p.Log())
	}
	return nil
}

// Signal sends a signal to the JVM.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// PID returns the JVM's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns the latest warnings and errors that the program logged.
func (p *Process) Log() string { return p.log.String() }

// A logTail keeps the end of what is written to it.
type logTail struct {
	mu   sync.Mutex
	text []byte
}

func (l *logTail) Write(p []byte) (int, error) {
	const limit = 8 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	l.text = l.text[max(0, len(l.text)-limit):]
	return len(p), nil
}

func (l *logTail) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.text)
}
