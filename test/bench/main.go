// Bench compares Millrace with Java Flume on loopback, and prints Markdown tables.
//
//	go run ./test/bench                        # every suite
//	go run ./test/bench --write                # and update the manual's tables and charts
//	go run ./test/bench --suites standard --transports avro --shapes 100x8
//	go run ./test/bench --suites standard --java=false --baseline ./old-millrace
//	go run ./test/bench --suites file,netcat,http,footprint,collect
//	FLUENT_BIT=/path/to/fluent-bit go run ./test/bench --suites fluentbit --java=false
//
// It needs a Unix system, and reports memory on Linux only. File channels and
// logs are in the temporary directory, so TMPDIR must be on a real disk.
//
// The suites are in the packages rpc, backlog, fluentbit, kafka, parquet, components, commands
// and scale. They run on package harness, which uses measure, workload and report.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"example.com/millrace/agent/test/bench/backlog"
	"example.com/millrace/agent/test/bench/commands"
	"example.com/millrace/agent/test/bench/components"
	"example.com/millrace/agent/test/bench/fluentbit"
	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/kafka"
	"example.com/millrace/agent/test/bench/parquet"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/rpc"
	"example.com/millrace/agent/test/bench/scale"
)

var suites = slices.Concat(rpc.Suites(), backlog.Suites, []harness.Suite{fluentbit.Suite, kafka.Suite, parquet.Suite, components.Suite, components.DefaultsSuite, commands.Suite, commands.TapSuite, scale.Suite})

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 1 && os.Args[1] == rpc.FloorCommand {
		err = rpc.FloorMain(ctx, os.Args[2:])
	} else if opts, usageErr := parseOptions(os.Args[1:]); usageErr != nil {
		log.Print("bench: ", usageErr)
		os.Exit(2)
	} else {
		err = run(ctx, opts)
	}
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, opts options) error {
	h, err := harness.Open(ctx, opts.Options)
	if err != nil {
		return err
	}
	defer h.Close()

	for _, s := range suites {
		if !slices.Contains(opts.suites, s.Name) {
			continue
		}
		log.Print(s.Name)
		scope := h.Scope()
		section, err := s.Run(ctx, scope)
		scope.Close()
		if errors.Is(err, harness.ErrSkipped) {
			log.Print("  ", err)
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		section.Markdown += "\n" + h.Machine + ".\n"
		fmt.Printf("## %s\n\n%s\n", s.Name, section.Markdown)
		if opts.write {
			if err := section.Write(opts.page, s.Name); err != nil {
				return err
			}
		}
	}
	if opts.write && opts.page == report.Page {
		return report.WriteSummary(".")
	}
	return nil
}
