// Package cli is the millrace command: its flags and what it prints. [Main] is
// the whole program, so a binary with components of its own is only:
//
//	func main() {
//		registry := builtin.Registry()
//		registry.Interceptors.Add("com.example.Scrub$Builder", newScrub)
//		cli.Main(registry)
//	}
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/logqueue"
)

// Exit statuses.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// Main calls [Run] with the process's arguments and streams, and exits.
func Main(registry *component.Registry) {
	e := &env{registry: registry, stdin: os.Stdin, stdout: os.Stdout, stderr: console.New(os.Stderr)}
	e.setsDefaultLog = log.Writer() == os.Stderr // libraries such as net/http log there, some with a lock held
	os.Exit(e.run(context.Background(), os.Args[1:]))
}

// Run runs the command that args name, without the program's own name, and returns its
// exit status: 0 for success, 1 for failure, 2 for a usage error. Results go to stdout,
// and logs and progress to stderr. An agent's files may name the types in registry.
//
// The end of ctx, SIGINT or SIGTERM asks the command to finish what is in
// flight, and a second signal ends it at once. A read of stdin or a write to
// stdout or stderr that is blocked may outlast Run.
func Run(ctx context.Context, registry *component.Registry, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	e := &env{registry: registry, stdin: stdin, stdout: stdout, stderr: console.New(stderr)}
	return e.run(ctx, args)
}

func (e *env) run(ctx context.Context, args []string) int {
	stop, abort, release := watchSignals(ctx)
	defer release()
	e.openLog()
	defer func() { e.logQueue.Flush() }() // --log-format replaces the queue
	e.abort = abort

	root := newRoot(e)
	root.SetArgs(append([]string{}, normalizeArgs(root, args)...)) // for nil, cobra would read os.Args
	cmd, err := root.ExecuteContextC(stop)
	if err == nil {
		return exitOK
	}
	for line := range strings.FieldsFuncSeq(err.Error(), func(r rune) bool { return r == '\n' }) {
		e.printFailure(cmd.CommandPath() + ": " + console.Escape(line))
	}
	if _, isUsage := errors.AsType[usageError](err); isUsage || !e.started {
		e.printFailure("See '" + cmd.CommandPath() + " --help'.")
		return exitUsage
	}
	return exitFailure
}

// env is what every command works with.
type env struct {
	registry *component.Registry
	stdin    io.Reader
	stdout   io.Writer
	stderr   *console.Console

	log      *slog.Logger
	logLevel slog.LevelVar
	logQueue *logqueue.Queue
	// setsDefaultLog is whether log also serves as [slog.Default].
	setsDefaultLog bool
	// logsFailure is whether the error that ends the command goes to log, whatever its level.
	logsFailure bool

	// abort ends at the second signal. A command's own context ends at the first.
	abort context.Context
	// started is false while cobra may still refuse the command line.
	started bool
}

func newRoot(e *env) *cobra.Command {
	root := &cobra.Command{
		Use:   "millrace",
		Short: "Send events to Apache Flume, receive them, and run an agent",
		Example: `  millrace listen &
  echo hello | millrace send --to 127.0.0.1:41414
  millrace agent -n a1 -f flume.conf
  millrace status
  millrace bench --to flume.example.com:41414 --duration 5s`,
		Version:          version(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { e.started = true },
	}
	root.SetIn(e.stdin)
	root.SetOut(e.stdout)
	root.SetErr(e.stderr)
	root.SetVersionTemplate(versionLine() + "\n")
	root.AddCommand(newSend(e), newListen(e), newBench(e), newAgent(e), newCheck(e), newTest(e), newStatus(e), newTap(e), newChannel(e), newSource(e), newDeadLetters(e), newReplay(e), newAvroClient(e), newVersion())
	addCompletions(root)
	return root
}

// A usageError is a mistake on the command line, as opposed to a failure of the command.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
