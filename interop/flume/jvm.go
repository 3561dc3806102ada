package flume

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

	"example.com/millrace/event"
)

// A jvm is a child process that answers each line of JSON with another.
type jvm struct {
	cmd  *exec.Cmd
	log  logTail
	kill func()

	mu       sync.Mutex // held from a request until its answer
	requests *json.Encoder
	answers  *json.Decoder
}

// A request holds the arguments of every operation of the Java programs.
type request struct {
	Op         string            `json:"op"`
	Name       string            `json:"name,omitempty"`
	Path       string            `json:"path,omitempty"`
	Client     int               `json:"client,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Events     []jsonEvent       `json:"events,omitzero"`
	Load       *Load             `json:"load,omitempty"`
}

// An Exception is what Java threw, followed by its causes.
type Exception string //nolint:errname // Java's word for it

func (e Exception) Error() string { return string(e) }

// Heap is the limit on each JVM's heap, unless an option gives another.
const Heap = "2g"

func (r *Release) startJVM(options []string, class string, args ...string) (*jvm, error) {
	classpath := filepath.Join(r.dir, "classes") + string(os.PathListSeparator) + filepath.Join(r.dir, "lib", "*")
	j := &jvm{cmd: exec.Command("java", slices.Concat(
		[]string{"-Xmx" + Heap, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-classpath", classpath},
		options, []string{"millrace." + class}, args)...)}
	j.cmd.Stderr = &j.log
	stdin, err := j.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := j.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := j.cmd.Start(); err != nil {
		return nil, fmt.Errorf("flume: %w", err)
	}
	j.requests, j.answers = json.NewEncoder(stdin), json.NewDecoder(stdout)
	j.kill = sync.OnceFunc(func() {
		_ = j.cmd.Process.Kill() // fails only if the process has ended
		_ = j.cmd.Wait()         // reports the kill
	})
	return j, nil
}

// call runs one request and decodes its result. Java cannot be told to abandon
// a request, so the JVM is killed if ctx ends first.
func (j *jvm) call(ctx context.Context, req request, result any) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer context.AfterFunc(ctx, j.kill)()

	answer := struct {
		Result any
		Error  Exception
	}{Result: result}
	err := j.requests.Encode(req)
	if err == nil {
		err = j.answers.Decode(&answer)
	}
	if err != nil {
		j.kill()
		return fmt.Errorf("flume: Java did not answer %q: %w\n%s", req.Op, errors.Join(ctx.Err(), err), j.Log())
	}
	if answer.Error != "" {
		return answer.Error
	}
	return nil
}

// Close kills the JVM, as a crash would, and waits for its end.
func (j *jvm) Close() { j.kill() }

// Stop sends SIGTERM, on which Flume stops its components, and waits for the JVM's end.
func (j *jvm) Stop(ctx context.Context) error {
	defer j.kill()
	if err := j.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("flume: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	defer context.AfterFunc(ctx, j.kill)()

	j.mu.Lock()
	defer j.mu.Unlock()
	_ = j.answers.Decode(new(any)) // nothing was asked, so this returns when the pipe closes
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("flume: stopping Java: %w\n%s", err, j.Log())
	}
	return nil
}

// PID returns the JVM's process id.
func (j *jvm) PID() int { return j.cmd.Process.Pid }

// Log returns the latest warnings and errors that Flume logged.
func (j *jvm) Log() string { return j.log.String() }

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

// A jsonEvent is an event as it travels to and from Java.
type jsonEvent struct {
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`
}

func toJSON(events []event.Event) []jsonEvent {
	out := make([]jsonEvent, len(events))
	for i, e := range events {
		out[i] = jsonEvent{Headers: e.Headers.Map(), Body: append([]byte{}, e.Body...)} // nil would be null
	}
	return out
}
