package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/millrace/agent"
	"example.com/millrace/agent/cli/internal/eventprint"
	"example.com/millrace/agent/internal/backlog"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/event"
	"example.com/millrace/internal/plural"
)

const (
	channelArgs = " {-n NAME -f FILE [CHANNEL...] | DIR...}"
	channelHelp = `

With an agent's flags, it covers the file channels and the saved memory channels,
with any events that no channel claims any more. Otherwise each DIR is a data
directory, a saved memory channel, a producer's spool, or a data or checkpoint
directory of Flume's file channel. Nothing is changed on disk.`
)

type channelFlags struct {
	stateFlags
	json bool
}

// A backlogReader reads one backlog for a command.
type backlogReader func(backlog.Backlog) (backlog.Summary, error)

func newChannel(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "channel",
		Short: "Show the events that a stopped channel holds",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("want stat or dump") },
	}
	cmd.AddCommand(newChannelStat(e), newChannelDump(e))
	return cmd
}

func newChannelStat(e *env) *cobra.Command {
	var f channelFlags
	cmd := &cobra.Command{
		Use:   "stat" + channelArgs,
		Short: "Count a stopped channel's events",
		Long:  "Show the number of events in a stopped channel, their size, and the age of the oldest." + channelHelp,
		Example: `  millrace channel stat -n a1 -f flume.conf
  millrace channel stat --json /var/spool/shop`,
		RunE: func(cmd *cobra.Command, args []string) error {
			table := tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0)
			show := statRows(table)
			if f.json {
				show = statObjects(e.stdout)
			}
			err := f.each(cmd.Context(), e, args, func(b backlog.Backlog) (backlog.Summary, error) {
				sum, err := b.Read(cmd.Context(), nil)
				if err == nil {
					err = show(b, sum)
				}
				return sum, err
			})
			return errors.Join(err, table.Flush())
		},
	}
	f.declare(cmd.Flags())
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object for each directory")
	return cmd
}

func newChannelDump(e *env) *cobra.Command {
	var f channelFlags
	cmd := &cobra.Command{
		Use:   "dump" + channelArgs,
		Short: "Write a stopped channel's events as JSON lines",
		Long:  "Write the events of a stopped channel, in order, as the JSON that send --json reads." + channelHelp,
		Example: `  millrace channel dump -n a1 -f flume.conf c1 > c1.jsonl
  millrace channel dump /var/spool/shop | millrace send --json --to localhost:41414`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, printer := cmd.Context(), eventprint.New(e.stdout, eventprint.JSON)
			return e.untilAbort("the output is not complete", func() error {
				return f.each(ctx, e, args, func(b backlog.Backlog) (backlog.Summary, error) {
					return b.Read(ctx, func(events []event.Event) error { return printer.HandleEvents(ctx, events) })
				})
			})
		},
	}
	f.declare(cmd.Flags())
	return cmd
}

// each reads the backlogs that the command line names. Damage fails it, but only
// at the end.
func (f *channelFlags) each(ctx context.Context, e *env, args []string, read backlogReader) error {
	inspection, err := f.inspect(ctx, e, args)
	if err != nil {
		return err
	}
	defer inspection.Close()
	var damaged int64
	for _, b := range inspection.Backlogs {
		sum, err := read(b)
		if ctx.Err() != nil {
			return errors.New("interrupted: the output is not complete")
		}
		if err != nil {
			return err
		}
		damaged += sum.DamagedRecords
	}
	if damaged > 0 {
		return fmt.Errorf("%s left out", plural.Count(damaged, "damaged record"))
	}
	return nil
}

func (f *channelFlags) inspect(ctx context.Context, e *env, args []string) (*backlog.Inspection, error) {
	if len(f.files) == 0 && f.name == "" && f.stateDir == "" {
		if len(args) == 0 {
			return nil, usagef("give a directory, or an agent with -n NAME -f FILE")
		}
		return backlog.InDirs(e.log, args...)
	}
	opts, err := f.options(e)
	if err == nil && opts.StateDir == "" {
		opts.StateDir, err = agent.DefaultStateDir()
	}
	if err != nil {
		return nil, err
	}
	warnAboutScript(opts)
	p, _, err := loader.Load(ctx, opts) // only check reports the warnings
	if err != nil {
		return nil, err
	}
	return backlog.OfAgent(e.log, p, args...)
}

func statRows(table io.Writer) func(backlog.Backlog, backlog.Summary) error {
	heading := "CHANNEL\tEVENTS\tBYTES\tOLDEST\tFOLDER\n"
	return func(b backlog.Backlog, sum backlog.Summary) error {
		age, note := "-", ""
		if !sum.Oldest.IsZero() {
			age = ageOf(sum.Oldest).String()
		}
		switch {
		case b.Flume:
			note = " (Flume's)"
		case b.Unclaimed:
			note = " (unclaimed)"
		}
		_, err := fmt.Fprintf(table, "%s%s\t%d\t%d\t%s\t%s%s\n",
			heading, console.Escape(cmp.Or(b.Channel, "-")), sum.Events, sum.Bytes, age, console.Escape(b.Dir), note)
		heading = ""
		return err
	}
}

func statObjects(w io.Writer) func(backlog.Backlog, backlog.Summary) error {
	return func(b backlog.Backlog, sum backlog.Summary) error {
		object := struct {
			Channel        string    `json:"channel,omitempty"`
			Dir            string    `json:"folder"`
			Flume          bool      `json:"flume"`
			Unclaimed      bool      `json:"unclaimed"`
			Events         int64     `json:"events"`
			Bytes          int64     `json:"bytes"`
			Oldest         time.Time `json:"oldest,omitzero"`
			Age            *float64  `json:"oldest_age_seconds,omitempty"`
			DamagedRecords int64     `json:"damaged_records"`
			DamagedEvents  int64     `json:"damaged_events"`
		}{
			b.Channel, b.Dir, b.Flume, b.Unclaimed, sum.Events, sum.Bytes,
			sum.Oldest.UTC(), nil, sum.DamagedRecords, sum.DamagedEvents,
		}
		if !sum.Oldest.IsZero() {
			object.Age = new(ageOf(sum.Oldest).Seconds())
		}
		return json.NewEncoder(w).Encode(object)
	}
}

func ageOf(t time.Time) time.Duration { return max(0, time.Since(t).Truncate(time.Second)) }
