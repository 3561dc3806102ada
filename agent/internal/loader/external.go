package loader

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/text/encoding"

	"example.com/millrace/agent/internal/charset"
	"example.com/millrace/agent/internal/procgroup"
	"example.com/millrace/config"
)

const (
	maxAnswer = 1 << 20
	// pipeGrace is how long the command's children may keep its output open.
	pipeGrace = 200 * time.Millisecond
)

// An externalFilter runs a command, with the key as its last argument.
type externalFilter struct {
	command string
	charset encoding.Encoding // nil for UTF-8
	timeout time.Duration
	// broken is why the command is not worth running again.
	broken error
}

func (f *externalFilter) Keys() []config.Key {
	return []config.Key{
		config.String(&f.command, "command", "The program and its arguments.").Required(),
		charset.Key(&f.charset, "charset", "Character set of its output."),
		config.Duration(&f.timeout, "timeout", "How long it may run.").Default(10 * time.Second).Min(time.Millisecond),
	}
}

// ask repeats neither the command nor what it prints, which may hold secrets.
func (f *externalFilter) ask(ctx context.Context, key string) (string, error) {
	if f.broken != nil {
		return "", f.broken
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("the filter's command did not finish within %v", f.timeout))
	defer cancel()

	args := append(strings.Fields(f.command), key)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	var output head
	cmd.Stdout, cmd.WaitDelay = &output, pipeGrace
	err := procgroup.Run(cmd)

	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return f.firstLine(output)
	case ctx.Err() != nil:
		f.broken = context.Cause(ctx)
	case exited:
		return "", fmt.Errorf("%w: the filter's command ended with %v", errNoAnswer, exit.ProcessState)
	default:
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		f.broken = fmt.Errorf("cannot run the filter's command: %w", err)
	}
	return "", f.broken
}

func (f *externalFilter) firstLine(output []byte) (line string, err error) {
	full := len(output) == maxAnswer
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
		return "", fmt.Errorf("the filter's command printed a line of %d MiB or more", maxAnswer>>20)
	case line == "":
		return "", fmt.Errorf("%w: the filter's command printed nothing", errNoAnswer)
	}
	return line, nil
}

// A head keeps the first maxAnswer bytes that are written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxAnswer-len(*h))]...)
	return len(p), nil
}
