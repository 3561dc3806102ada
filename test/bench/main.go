// Bench times Millrace beside Java Flume, on loopback, and prints Markdown tables.
//
//	go run ./test/bench                        # every suite
//	go run ./test/bench --write                # and update docs/performance.md and its chart
//	go run ./test/bench --suites standard --transports avro --shapes 100x8
//	go run ./test/bench --suites standard --java=false
//	go run ./test/bench --suites file,netcat,http,footprint,collect
//
// It needs a Unix system, and reports memory on Linux only. The file channels
// and logs are in the folder for temporary files, so TMPDIR must be on a real disk.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

type options struct {
	suites, transports, shapes []string
	duration, warmUp, hang     time.Duration
	rounds, fileCapacity       int
	java, write                bool
	page, heap                 string
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 1 && os.Args[1] == floorCommand {
		err = floorMain(ctx, os.Args[2:])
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

func parseOptions(args []string) (options, error) {
	var names, shapes []string
	for _, s := range suites {
		names = append(names, s.name)
		for _, c := range s.cells {
			if !slices.Contains(shapes, c.shape.String()) {
				shapes = append(shapes, c.shape.String())
			}
		}
	}

	var o options
	flags := pflag.NewFlagSet("bench", pflag.ExitOnError)
	flags.SortFlags = false
	flags.StringSliceVar(&o.suites, "suites", names, "suites to run")
	flags.StringSliceVar(&o.transports, "transports", transports, "RPC transports to run them on")
	flags.StringSliceVar(&o.shapes, "shapes", shapes, "shapes to keep, as batch x callers")
	flags.BoolVar(&o.java, "java", true, "include Java Flume; without it only Go is needed")
	flags.DurationVar(&o.duration, "duration", time.Second, "length of one measurement")
	flags.IntVar(&o.rounds, "rounds", 3, "measurements of each contender, of which the median is reported")
	flags.DurationVar(&o.warmUp, "warm-up", 20*time.Second, "load on a new Java client and agent before they are measured; an agent alone gets half")
	flags.DurationVar(&o.hang, "hung-duration", 40*time.Second, "length of the suite hung")
	// Flume's default. A small file channel would time Java's sink, which sleeps whenever it catches up.
	flags.IntVar(&o.fileCapacity, "file-capacity", 1_000_000, "capacity of both agents' file channels")
	flags.StringVar(&o.heap, "java-heap", "256m", "limit on Java's heap in the suites footprint and collect")
	flags.BoolVar(&o.write, "write", false, "put the tables into the page, and the chart beside it")
	flags.StringVar(&o.page, "page", "docs/performance.md", "the page for --write")
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.rounds < 1 || o.duration <= 0 || o.hang <= 0:
		return o, errors.New("--rounds, --duration and --hung-duration must be more than 0")
	case o.fileCapacity < sinkBatch:
		return o, fmt.Errorf("--file-capacity must be %d or more", sinkBatch)
	case o.write && o.rounds < 3:
		return o, errors.New("--write needs 3 rounds or more")
	}
	if o.write {
		if _, err := os.Stat(o.page); err != nil {
			return o, fmt.Errorf("--write needs a page to update: %w", err)
		}
	}
	return o, errors.Join(
		checkAmong("suite", o.suites, names),
		checkAmong("transport", o.transports, transports),
		checkAmong("shape", o.shapes, shapes))
}

func checkAmong(kind string, chosen, valid []string) error {
	for _, name := range chosen {
		if !slices.Contains(valid, name) {
			return fmt.Errorf("unknown %s %q: choose from %s", kind, name, strings.Join(valid, ", "))
		}
	}
	return nil
}

func run(ctx context.Context, opts options) error {
	l, err := openLab(ctx, opts)
	if err != nil {
		return err
	}
	defer l.close()

	for _, s := range suites {
		if !slices.Contains(opts.suites, s.name) {
			continue
		}
		s.cells = slices.DeleteFunc(slices.Clone(s.cells), func(c cell) bool {
			return c.source == "" && !slices.Contains(opts.transports, c.Transport()) || !slices.Contains(opts.shapes, c.shape.String())
		})
		if len(s.cells) == 0 {
			log.Printf("%s: has none of the chosen transports and shapes", s.name)
			continue
		}
		if !opts.java {
			s.contenders = slices.DeleteFunc(slices.Clone(s.contenders), needsJava)
		}
		out, err := s.run(ctx, l, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		out.markdown += "\n" + l.machine + "\n"
		fmt.Printf("## %s\n\n%s\n", s.name, out.markdown)
		if opts.write {
			if err := out.write(opts.page, s.name); err != nil {
				return err
			}
		}
	}
	return nil
}
