package loader

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding"

	"example.com/millrace/agent/internal/charset"
	"example.com/millrace/agent/internal/procgroup"
	"example.com/millrace/config"
)

const (
	maxOutput = 1 << 20
	// pipeGrace is how long the command's children may keep its output open.
	pipeGrace = 200 * time.Millisecond
)

// An externalFilter runs a command, with the key as its last argument.
type externalFilter struct {
	command string
	charset encoding.Encoding // nil for UTF-8
	timeout time.Duration
	// fatal is the error after which the command is not run again.
	fatal   error
	results map[string]func() (string, error) // by key
}

func newExternalFilter() filter {
	return &externalFilter{results: map[string]func() (string, error){}}
}

func (f *externalFilter) Keys() []config.Key {
	return []config.Key{
		config.String(&f.command, "command", "The program and its arguments.").Required(),
		charset.Key(&f.charset, "charset", "Character set of its output."),
		config.Duration(&f.timeout, "timeout", "How long it may run.").Default(10 * time.Second).Min(time.Millisecond),
	}
}

// lookup runs the command at most once for each key.
func (f *externalFilter) lookup(ctx context.Context, key string) (string, error) {
	if f.results[key] == nil {
		f.results[key] = sync.OnceValues(func() (string, error) { return f.run(ctx, key) })
	}
	return f.results[key]()
}

// run's errors quote neither the command nor its output, which may contain secrets.
func (f *externalFilter) run(ctx context.Context, key string) (string, error) {
	if f.fatal != nil {
		return "", f.fatal
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("the filter's command did not finish within %v", f.timeout))
	defer cancel()

	args := append(strings.Fields(f.command), key)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	var output cappedBuffer
	cmd.Stdout, cmd.WaitDelay = &output, pipeGrace
	err := procgroup.Run(cmd)

	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return f.firstLine(output)
	case ctx.Err() != nil:
		f.fatal = context.Cause(ctx)
	case exited:
		return "", fmt.Errorf("%w: the filter's command ended with %v", errNoValue, exit.ProcessState)
	default:
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		f.fatal = fmt.Errorf("cannot run the filter's command: %w", err)
	}
	return "", f.fatal
}

func (f *externalFilter) firstLine(output []byte) (line string, err error) {
	full := len(output) == maxOutput
	if f.charset != nil {
		if output, err = f.charset.NewDecoder().Bytes(output); err != nil {
			return "", err
		}
	}
	line = string(output)
	switch end := strings.IndexAny(line, "\r\n"); {
	case end >= 0:
		return line[:end], nil
	case full:
		return "", fmt.Errorf("the filter's command printed a line of %d MiB or more", maxOutput>>20)
	case line == "":
		return "", fmt.Errorf("%w: the filter's command printed nothing", errNoValue)
	}
	return line, nil
}

// A cappedBuffer keeps the first maxOutput bytes that are written to it.
type cappedBuffer []byte

func (h *cappedBuffer) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}
