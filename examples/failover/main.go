// Failover shows that no line is lost when an agent dies. It starts two servers
// of its own, sends a file's lines, stops the first server halfway, and compares
// what arrived with what was sent. By default the file is this program's source.
//
//	go run ./examples/failover [FILE]
package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

//go:embed main.go
var source []byte

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), os.Stdout, os.Args[1:]); err != nil {
		log.Fatal("failover: ", err)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	text, err := input(args)
	if err != nil {
		return err
	}
	primary, err := testserver.Listen()
	if err != nil {
		return err
	}
	defer primary.Close()
	backup, err := testserver.Listen()
	if err != nil {
		return err
	}
	defer backup.Close()
	return failOver(ctx, out, eventsOf(text), primary, backup)
}

func input(args []string) ([]byte, error) {
	switch len(args) {
	case 0:
		return source, nil
	case 1:
		return os.ReadFile(args[0])
	default:
		return nil, errors.New("give one file, or none")
	}
}

// eventsOf numbers the lines in a header, so that equal lines can be told apart.
func eventsOf(text []byte) []event.Event {
	var events []event.Event
	for line := range bytes.Lines(text) {
		events = append(events, event.New(bytes.TrimRight(line, "\r\n"), map[string]string{"line": strconv.Itoa(len(events) + 1)}))
	}
	return events
}

func failOver(ctx context.Context, out io.Writer, events []event.Event, primary, backup *testserver.Server) error {
	if len(events) < 2 {
		return errors.New("the file needs two lines or more, so that each server gets some")
	}
	client, err := rpcclient.New(rpcclient.Properties{
		"client.type":   "default_failover",
		"hosts":         "primary backup",
		"hosts.primary": primary.Addr(),
		"hosts.backup":  backup.Addr(),
	})
	if err != nil {
		return err
	}
	defer client.Close()

	half := len(events) / 2
	fmt.Fprintf(out, "sending %d lines to primary (%s), with backup (%s) behind it\n", len(events), primary.Addr(), backup.Addr())
	if err := client.AppendBatch(ctx, events[:half]); err != nil {
		return err
	}
	fmt.Fprintf(out, "stopping primary after line %d\n", half)
	primary.Stop()
	if err := client.AppendBatch(ctx, events[half:]); err != nil {
		return err
	}

	first, second := primary.Events(), backup.Events()
	fmt.Fprintf(out, "primary stored %s\nbackup stored %s\n", describe(first), describe(second))
	if err := compare(events, slices.Concat(first, second)); err != nil {
		return err
	}
	fmt.Fprintf(out, "all %d lines arrived intact\n", len(events))
	return nil
}

func lineOf(e event.Event) string {
	number, _ := e.Headers.Get("line")
	return number
}

func describe(events []event.Event) string {
	if len(events) == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%d, from line %s to line %s", len(events), lineOf(events[0]), lineOf(events[len(events)-1]))
}

// compare allows a line to arrive twice, since delivery is at least once.
func compare(sent, stored []event.Event) error {
	bodies := make(map[string][]byte, len(stored))
	for _, e := range stored {
		bodies[lineOf(e)] = e.Body
	}
	for _, e := range sent {
		switch body, arrived := bodies[lineOf(e)]; {
		case !arrived:
			return fmt.Errorf("line %s is missing", lineOf(e))
		case !bytes.Equal(body, e.Body):
			return fmt.Errorf("line %s arrived changed", lineOf(e))
		}
	}
	return nil
}
