package loggers_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/sloghandler"
	"example.com/millrace/testserver"
)

// programArg makes the test binary one of the programs.
const programArg = "program"

const earlier, last = "an earlier line", "the last line"

// A program logs earlier and last on default options, and dies without closing p.
type program struct {
	run func(p *producer.Producer)
	// flushes is whether the earlier line must survive too.
	flushes bool
}

func setHandler(p *producer.Producer) { slog.SetDefault(slog.New(sloghandler.New(p, nil))) }
func setWriter(p *producer.Producer)  { log.SetOutput(sloghandler.NewWriter(p, nil)) }

func setZap(p *producer.Producer) {
	zap.RedirectStdLog(newZap(zapJSON(), sloghandler.NewWriter(p, nil)))
}

func withLog(set func(*producer.Producer), die func()) program {
	return program{flushes: true, run: func(p *producer.Producer) {
		set(p)
		log.Print(earlier)
		die()
	}}
}

func withSlog(set func(*producer.Producer), die func()) program {
	return program{run: func(p *producer.Producer) {
		set(p)
		slog.Info(earlier)
		slog.Error(last)
		die()
	}}
}

func withZap(encoder zapcore.Encoder, die func(*zap.Logger, string, ...zap.Field)) program {
	return program{flushes: true, run: func(p *producer.Producer) {
		logger := newZap(encoder, sloghandler.NewWriter(p, nil))
		logger.Info(earlier)
		die(logger, last)
	}}
}

func withZerolog(console bool, die func(*zerolog.Logger) *zerolog.Event) program {
	return program{flushes: true, run: func(p *producer.Producer) {
		logger := newZerolog(console, sloghandler.NewWriter(p, nil))
		logger.Info().Msg(earlier)
		die(&logger).Msg(last)
	}}
}

var programs = map[string]program{
	"handler, log.Fatal":      withLog(setHandler, func() { log.Fatal(last) }),
	"handler, log.Panic":      withLog(setHandler, func() { log.Panicln(last) }),
	"writer, log.Fatal":       withLog(setWriter, func() { log.Fatalf("%s", last) }),
	"writer, log.Panic":       withLog(setWriter, func() { log.Panic(last) }),
	"zap behind log.Fatal":    withLog(setZap, func() { log.Fatal(last) }),
	"handler, Error and exit": withSlog(setHandler, func() { os.Exit(1) }),
	"handler, Error, panic":   withSlog(setHandler, func() { panic("a bug") }),
	"writer, Error and exit":  withSlog(setWriter, func() { os.Exit(1) }),
	"zap JSON, Fatal":         withZap(zapJSON(), (*zap.Logger).Fatal),
	"zap console, Fatal":      withZap(zapConsole(), (*zap.Logger).Fatal),
	"zap JSON, Panic":         withZap(zapJSON(), (*zap.Logger).Panic),
	"zerolog JSON, Fatal":     withZerolog(false, (*zerolog.Logger).Fatal),
	"zerolog console, Fatal":  withZerolog(true, (*zerolog.Logger).Fatal),
	"zerolog JSON, Panic":     withZerolog(false, (*zerolog.Logger).Panic),
}

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == programArg {
		client, err := rpcclient.NewAvro(os.Args[3])
		if err != nil {
			log.Fatal(err)
		}
		programs[os.Args[2]].run(producer.New(client, producer.Config{SpoolDir: os.Args[4]}))
		return
	}
	m.Run()
}

func TestTheLastLinesOfADyingProgramSurvive(t *testing.T) {
	// The programs mostly wait, so they need not take turns as parallel tests do.
	var running sync.WaitGroup
	defer running.Wait()
	for name := range programs {
		for _, spool := range []bool{false, true} {
			running.Go(func() {
				for _, state := range []string{"up", "down", "hung"} {
					t.Run(fmt.Sprintf("%s, agent %s, spool %t", name, state, spool), func(t *testing.T) {
						found := runProgram(t, name, state, spool)
						require.Contains(t, found, last)
						if programs[name].flushes {
							require.Contains(t, found, earlier)
						}
					})
				}
			})
		}
	}
}

// runProgram returns the lines that reached standard error, the agent or the spool.
func runProgram(t *testing.T, name, state string, spool bool) string {
	t.Helper()
	agent, dir := testserver.New(t), ""
	address := agent.Addr()
	switch state {
	case "down":
		// A stopped agent's port could go to another test. A client's port refuses
		// connections too, and stays ours.
		conn, err := net.Dial("tcp", address)
		require.NoError(t, err)
		defer conn.Close()
		address = conn.LocalAddr().String()
	case "hung":
		agent.Inject(testserver.Hang)
	}
	if spool {
		dir = t.TempDir()
	}
	_, err := exec.CommandContext(t.Context(), os.Args[0], programArg, name, address, dir).Output()
	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit)

	// The runtime prints a panic's value, which proves nothing about the logger.
	found, _, _ := strings.Cut("\n"+string(exit.Stderr), "\npanic: ")
	found += bodies(agent)
	if spool {
		found += deliverSpool(t, dir)
	}
	return found
}

func deliverSpool(t *testing.T, dir string) string {
	t.Helper()
	agent := testserver.New(t)
	require.NoError(t, newProducer(t, agent, producer.Config{SpoolDir: dir}).Flush(t.Context()))
	return bodies(agent)
}

func newProducer(t *testing.T, agent *testserver.Server, config producer.Config) *producer.Producer {
	t.Helper()
	client, err := rpcclient.NewAvro(agent.Addr())
	require.NoError(t, err)
	config.Logger = slog.New(slog.DiscardHandler)
	p, err := producer.Open(client, config)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, p.Close(context.Background()))
		require.NoError(t, client.Close())
	})
	return p
}

func bodies(agent *testserver.Server) string {
	var text strings.Builder
	for _, e := range agent.Events() {
		fmt.Fprintf(&text, "%s\n", e.Body)
	}
	return text.String()
}
