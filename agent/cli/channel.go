package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/millrace/agent/cli/internal/eventprint"
	"example.com/millrace/agent/internal/backlog"
	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/event"
	"example.com/millrace/internal/plural"
)

const (
	channelArgs = " [CHANNEL... | DIR...]"
	channelHelp = `

It covers an agent's file and memory channels, and changes nothing. A running agent
goes on delivering meanwhile. A stopped agent needs -n and -f, and any events that no
channel claims any more are then included.

Without those flags, each DIR is a data directory, a saved memory channel, a
producer's spool, or a data or checkpoint directory of Flume's file channel.` + findHelp
)

func newChannel(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "channel",
		Short: "Count, print or skip the events that a channel holds",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("want stat, dump or skip") },
	}
	cmd.AddCommand(newChannelStat(e), newChannelDump(e), newChannelSkip(e))
	return cmd
}

func newChannelStat(e *env) *cobra.Command {
	var f stateFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "stat" + channelArgs,
		Short: "Count a channel's events",
		Long:  "Show the number of events in a channel, their size, and the age of the oldest." + channelHelp,
		Example: `  millrace channel stat
  millrace channel stat -n a1 -f flume.conf
  millrace channel stat --json /var/spool/shop`,
		RunE: func(cmd *cobra.Command, args []string) error {
			backlogs, err := readBacklogs(cmd.Context(), e, &f, args, nil)
			show := printStatTable
			if asJSON {
				show = printStatObjects
			}
			return errors.Join(err, show(e.stdout, backlogs))
		},
	}
	f.declare(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each directory")
	return cmd
}

func newChannelDump(e *env) *cobra.Command {
	var f stateFlags
	cmd := &cobra.Command{
		Use:   "dump" + channelArgs,
		Short: "Write a channel's events as JSON lines",
		Long:  "Write the events of a channel, in order, as the JSON that send --json reads." + channelHelp,
		Example: `  millrace channel dump c1 | head -n 1
  millrace channel dump -n a1 -f flume.conf c1 > c1.jsonl
  millrace channel dump /var/spool/shop | millrace send --json --to localhost:41414`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return e.untilAbort("the output is not complete", func() error {
				_, err := readBacklogs(cmd.Context(), e, &f, args, e.stdout)
				return err
			})
		},
	}
	f.declare(cmd.Flags())
	return cmd
}

// readBacklogs measures those that the command line names, and writes their events to dump
// unless that is nil. Damage fails it, but only at the end.
func readBacklogs(ctx context.Context, e *env, f *stateFlags, args []string, dump io.Writer) ([]backlog.Summary, error) {
	backlogs, err := readRunningOrStopped(ctx, e, f, args, dump)
	var damaged int64
	for _, b := range backlogs {
		damaged += b.DamagedRecords
	}
	switch {
	case ctx.Err() != nil:
		err = errors.New("interrupted: the output is not complete")
	case err == nil && damaged > 0:
		err = fmt.Errorf("the output is missing %s", plural.Count(damaged, "damaged record"))
	}
	return backlogs, err
}

func readRunningOrStopped(ctx context.Context, e *env, f *stateFlags, args []string, dump io.Writer) ([]backlog.Summary, error) {
	mayBeDirs := len(args) > 0 && len(f.files) == 0 && f.name == "" && f.stateDir == ""
	isPath := func(arg string) bool { return storage.Exists(arg) || filepath.Base(arg) != arg }
	if mayBeDirs && slices.ContainsFunc(args, isPath) {
		inspection, err := backlog.InDirs(e.log, args...)
		if err != nil {
			return nil, err
		}
		return readStopped(ctx, inspection, dump)
	}
	stateDir, err := f.findRunning()
	if err == nil {
		return command.Peek.Call(ctx, stateDir, command.PeekArgs{Channels: args, Dump: dump != nil}, func(events command.Events) error {
			_, err := dump.Write(events.Lines)
			return err
		})
	}
	if mayBeDirs && errors.Is(err, errNoAgent) {
		return nil, fmt.Errorf("there is no directory %s, and %w", args[0], err)
	}
	opts, err := f.stoppedOptions(e, err)
	if err != nil {
		return nil, err
	}
	p, _, err := loader.Load(ctx, opts) // only check reports the warnings
	if err != nil {
		return nil, err
	}
	inspection, err := backlog.OfAgent(e.log, p, args...)
	if err != nil {
		return nil, err
	}
	return readStopped(ctx, inspection, dump)
}

// readStopped also closes the inspection.
func readStopped(ctx context.Context, inspection *backlog.Inspection, dump io.Writer) (backlogs []backlog.Summary, err error) {
	defer inspection.Close()
	var deliver func([]event.Event) error
	if dump != nil {
		printer := eventprint.New(dump, eventprint.JSON)
		deliver = func(events []event.Event) error { return printer.HandleEvents(ctx, events) }
	}
	for _, b := range inspection.Backlogs {
		sum, err := b.Read(ctx, deliver)
		if err != nil {
			return backlogs, err
		}
		backlogs = append(backlogs, sum)
	}
	return backlogs, nil
}

func printStatTable(w io.Writer, backlogs []backlog.Summary) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(backlogs) > 0 {
		fmt.Fprintln(table, "CHANNEL\tEVENTS\tBYTES\tOLDEST\tDIRECTORY")
	}
	for _, b := range backlogs {
		age, note := "-", ""
		if !b.Oldest.IsZero() {
			age = ageOf(b.Oldest).String()
		}
		switch {
		case b.Flume:
			note = " (Flume's)"
		case b.Unclaimed:
			note = " (unclaimed)"
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s%s\n", console.Escape(cmp.Or(b.Channel, "-")), b.Events, b.Bytes, age, console.Escape(b.Dir), note)
	}
	return table.Flush()
}

func printStatObjects(w io.Writer, backlogs []backlog.Summary) error {
	for _, b := range backlogs {
		object := struct {
			backlog.Summary
			Age *float64 `json:"oldest_age_seconds,omitempty"`
		}{Summary: b}
		if !b.Oldest.IsZero() {
			object.Oldest, object.Age = b.Oldest.UTC(), new(ageOf(b.Oldest).Seconds())
		}
		if err := console.WriteJSON(w, object); err != nil {
			return err
		}
	}
	return nil
}

func ageOf(t time.Time) time.Duration { return max(0, time.Since(t).Truncate(time.Second)) }
