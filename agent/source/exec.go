package source

import (
	"context"
	"log/slog"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/charset"
	"example.com/millrace/config"
	"example.com/millrace/internal/pace"
)

var execType = component.Type[component.Source]{
	Name:    "exec",
	Aliases: []string{"org.apache.flume.source.ExecSource"},
	Help: "Runs a command and makes an event of each line of its output. A command cannot resend, so output that is in flight when the " +
		"agent crashes is lost: to follow a file, use TAILDIR. When the source stops, the command and its children get " +
		"SIGTERM, and SIGKILL after a fifth of the source's stop timeout (Windows kills them at once). They also end if the agent is " +
		"killed. A command that fails raises the condition `command_failed`. The pieces of a split " +
		"line are numbered in the header `line.split`, and counted in `LineSplitCount`. If `charset` is UTF-8, a leading byte order mark " +
		"sets the encoding and is removed.",
	InFlume: component.FlumeBatchSize(20, "batchSize"),
	New:     func() component.Source { return new(execSource) },
}

type execSource struct {
	goroutines *component.Goroutines
	health     *component.Health

	command, shell     string
	restart, logStderr bool
	restartThrottle    time.Duration
	batchSize          int
	charset            encoding.Encoding // nil for UTF-8

	args  []string
	log   *slog.Logger
	drops dropReporter
	split *atomic.Int64
}

func (s *execSource) Keys() []config.Key {
	return []config.Key{
		config.String(&s.command, "command", "The command to run. Without `shell` it is split at white space, and quotes are not special.").Required(),
		config.String(&s.shell, "shell", "A program that gets the command as its last argument, such as `/bin/sh -c`.").Word(),
		config.Bool(&s.restart, "restart", "Run the command again once it has exited and its output has ended.").Default(false),
		config.Duration(&s.restartThrottle, "restartThrottle", "The delay before a restart.").Default(10 * time.Second),
		config.Bool(&s.logStderr, "logStdErr", "Log each line of the command's standard error, which is otherwise discarded.").Default(false),
		config.Int(&s.batchSize, "batchSize", "Maximum number of lines in a batch.").Default(defaultBatchSize).Min(1),
		config.Unused("batchTimeout", "lines are stored without waiting for a full batch"),
		charset.Key(&s.charset, "charset", "Character set of the command's output. Bodies are not converted to another character set."),
	}
}

var (
	// execScriptShell matches a shell whose options do not include c.
	execScriptShell = regexp.MustCompile(`(^|[/\\\s])(a|ba|c|da|fi|k|tc|z)?sh(\.exe)?(\s+(-[abd-zA-Z]+|--(login|posix|norc|noprofile)|pipefail))*$`)
	// execShellSyntax matches a word that starts a pipe, a list, a redirection or a quotation.
	execShellSyntax = regexp.MustCompile(`\s([|<>'"]|&&|2>)`)
)

func (s *execSource) Configure(setup *component.Setup) error {
	s.goroutines, s.health = setup.Goroutines, setup.Health
	s.args = strings.Fields(s.command)
	if s.shell != "" {
		s.args = append(strings.Fields(s.shell), s.command)
	}
	if len(s.args) == 0 {
		return &config.ConfigError{Key: "command", Err: config.ErrNotSet}
	}
	// The arguments stay out of the log, since they may hold a secret.
	s.log = setup.Log.With("program", s.args[0])
	s.drops = newDropReporter(setup)
	s.split = setup.Counters.Counter("LineSplitCount")

	switch {
	case execScriptShell.MatchString(s.shell):
		setup.Warn("shell", "has no -c, so the shell will treat the command as the name of a script")
	case s.shell == "" && execShellSyntax.MatchString(s.command):
		setup.Warn("command", "its quotes, pipes or redirections reach the program as plain text; to use them, set shell = /bin/sh -c")
	}
	return nil
}

func (s *execSource) BatchSize() int { return s.batchSize }

func (s *execSource) Open(context.Context) error {
	_, err := exec.LookPath(s.args[0])
	return err
}

func (s *execSource) Close(context.Context) error { return nil }

func (s *execSource) Run(ctx context.Context, out component.Output) error {
	for ctx.Err() == nil {
		hasFailed, err := s.runCommand(ctx, out)
		if err != nil {
			return err
		}
		if !s.restart {
			if hasFailed {
				<-ctx.Done() // returning would clear the condition
			}
			return nil
		}
		pace.Sleep(ctx, s.restartThrottle)
	}
	return nil
}
