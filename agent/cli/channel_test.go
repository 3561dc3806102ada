package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/flumechannel/flumetest"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/plan"
	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

const twoChannels = `
a.sinks = k k2
a.sinks.k2.type = null
a.sinks.k2.channel = mem
a.sinks.k.type = null
a.sinks.k.channel = disk
a.channels = disk mem
a.channels.disk.type = file
a.channels.disk.dataDirs = data
a.channels.disk.checkpointDir = checkpoint
a.channels.disk.minimumRequiredSpace = 1
a.channels.mem.type = memory
`

// stoppedAgent leaves the events NAME-1 and NAME-2 in each channel, with NAME-0
// delivered, and returns the agent's own state directory.
func stoppedAgent(t *testing.T) string {
	t.Helper()
	inDirWith(t, map[string]string{"a.conf": twoChannels})
	p, _, err := loader.Load(t.Context(), plan.Options{
		Agent: "a", Files: []string{"a.conf"}, StateDir: "state", Registry: builtin.Registry(), Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	for _, node := range p.Channels {
		c := node.Component
		require.NoError(t, c.Open(t.Context()))
		for n := range 3 {
			events := []event.Event{event.NewText(fmt.Sprint(node.Name, "-", n), nil)}
			require.NoError(t, c.Put(t.Context(), events, component.SizeOf(events), nil))
		}
		consumer, err := c.NewConsumer(make(chan struct{}, 1))
		require.NoError(t, err)
		_, err = consumer.Take(1, 100)
		require.NoError(t, err)
		require.NoError(t, consumer.Commit())
		require.NoError(t, c.Close(t.Context()))
	}
	require.NoError(t, os.WriteFile(filepath.Join(p.StateDir, "lock"), nil, 0o600))
	return p.StateDir
}

// inspectChannel runs a subcommand, and holds that it changes nothing in the working directory.
func inspectChannel(t *testing.T, args string, more ...string) outcome {
	t.Helper()
	snapshot := func() (files []string) {
		require.NoError(t, filepath.Walk(".", func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
			}
			return err
		}))
		return files
	}
	before := snapshot()
	args = strings.Replace(args, "AGENT", "-n a -f a.conf --state-dir state", 1)
	got := run(t, "", append(strings.Fields("channel "+args), more...)...)
	require.Equal(t, before, snapshot())
	return got
}

func dumpOf(bodies ...string) (text string) {
	for _, body := range bodies {
		text += `{"headers":{},"body":"` + body + "\"}\n"
	}
	return text
}

func TestChannelShowsWhatIsUndelivered(t *testing.T) {
	state := stoppedAgent(t)
	disk, mem := dumpOf("disk-1", "disk-2"), dumpOf("mem-1", "mem-2")
	require.Equal(t, outcome{stdout: disk + mem}, inspectChannel(t, "dump AGENT"))
	require.Equal(t, outcome{stdout: mem}, inspectChannel(t, "dump AGENT mem"))
	require.Equal(t, outcome{stdout: disk}, inspectChannel(t, "dump data data/millrace"))
	require.Equal(t, outcome{stdout: disk + mem}, inspectChannel(t, "dump", state))
	require.Equal(t, outcome{stdout: mem}, inspectChannel(t, "dump", filepath.Join(state, "channels", "mem")))

	require.Regexp(t, `^CHANNEL +EVENTS +BYTES +OLDEST +DIRECTORY\ndisk +2 +12 +\S+s +.*millrace\nmem +2 +10 +\S+s +.*mem\n$`,
		inspectChannel(t, "stat AGENT").stdout)
	var object map[string]any
	require.NoError(t, json.Unmarshal([]byte(inspectChannel(t, "stat --json AGENT disk").stdout), &object))
	require.Subset(t, object, map[string]any{"channel": "disk", "events": 2.0, "bytes": 12.0, "unclaimed": false})
	require.Contains(t, object, "oldest_age_seconds")
}

func TestChannelFindsWhatNothingClaims(t *testing.T) {
	stoppedAgent(t)
	const renamed = "a.sinks = k\na.sinks.k.type = null\na.sinks.k.channel = new\na.channels = new\na.channels.new.type = memory\n"
	for _, file := range []string{"a.conf", "moved.conf"} {
		require.NoError(t, os.WriteFile(file, []byte(renamed), 0o600))
		require.Regexp(t, `\nnew +0 +0 +- .*\ndisk +2 .*\(unclaimed\)\nmem +2 .*\(unclaimed\)\n$`,
			inspectChannel(t, "stat -n a --state-dir state -f", file).stdout)
	}
}

func TestChannelRefusesWhatItCannotShow(t *testing.T) {
	state := stoppedAgent(t)
	refuses := func(status int, want, args string, more ...string) {
		t.Helper()
		got := inspectChannel(t, args, more...)
		require.Contains(t, got.stderr, want)
		require.Equal(t, outcome{status: status, stderr: got.stderr}, got)
	}
	refuses(exitUsage, "want stat, dump or skip", "")
	refuses(exitUsage, "-n NAME -f FILE", "stat")
	refuses(exitUsage, "-n NAME", "stat -f a.conf")
	refuses(exitFailure, "absent", "stat absent")
	refuses(exitFailure, "not the directory of a channel", "stat state")
	refuses(exitFailure, `want one of ["disk" "mem"]`, "dump AGENT dsik")

	for _, dir := range []string{state, "data/millrace"} {
		lock, err := filesys.Lock(filepath.Join(dir, "lock"))
		require.NoError(t, err)
		defer lock.Close()
	}
	refuses(exitFailure, "already in use", "dump", state)
	refuses(exitFailure, "already in use", "stat data")
	refuses(exitFailure, "already in use", "stat", filepath.Join(state, "channels", "mem"))
}

func TestChannelDumpsAroundDamageAndFails(t *testing.T) {
	stoppedAgent(t)
	segments, err := filepath.Glob("data/millrace/*.seg")
	require.NoError(t, err)
	data, err := os.ReadFile(segments[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(segments[0], bytes.Replace(data, []byte("disk-1"), []byte("disk-?"), 1), 0o600))
	got := inspectChannel(t, "dump data")
	require.Contains(t, got.stderr, "the output is missing 1 damaged record")
	require.Equal(t, outcome{exitFailure, dumpOf("disk-2"), got.stderr}, got)
}

func TestADumpOfASpoolCanBeSent(t *testing.T) {
	inDirWith(t, nil)
	agent, quiet := testserver.New(t), slog.New(slog.DiscardHandler)
	agent.Stop()
	client, err := rpcclient.NewAvro(agent.Addr(), rpcclient.WithLogger(quiet))
	require.NoError(t, err)
	defer client.Close()
	p, err := producer.Open(client, producer.Config{SpoolDir: "spool", Logger: quiet})
	require.NoError(t, err)
	e := event.New([]byte("\xff\n"), map[string]string{"k": "v"})
	require.NoError(t, p.Send(t.Context(), e))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, p.Close(ended))

	require.NoError(t, agent.Start())
	require.Zero(t, run(t, inspectChannel(t, "dump spool").stdout, "send", "--json", "--to", agent.Addr()).status)
	require.Equal(t, []event.Event{e}, agent.Events())
}

func TestChannelReadsFlumesOwnDirectories(t *testing.T) {
	stoppedAgent(t)
	require.NoError(t, os.MkdirAll("checkpoint", 0o700))
	flume := flumetest.New(t, flumechannel.Dirs{Data: []string{"data"}, Checkpoint: "checkpoint"})
	flume.Begin(0).Put(event.NewText("taken", nil), event.NewText("left", nil)).Commit()
	flume.Begin(0).Take(1).Commit()
	flume.Checkpoint()

	want := dumpOf("disk-1", "disk-2", "left")
	for _, args := range []string{"AGENT disk", ".", "checkpoint data"} {
		require.Equal(t, outcome{stdout: want}, inspectChannel(t, "dump "+args), args)
	}
	got := inspectChannel(t, "stat data")
	require.Regexp(t, `\n- +1 +4 +- .*data \(Flume's\)\n$`, got.stdout)
	require.Contains(t, got.stderr, "no usable checkpoint")
	require.Contains(t, inspectChannel(t, "stat checkpoint").stderr, "data directories")
}

func TestChannelWarnsOfADataDirectoryThatDoesNotExist(t *testing.T) {
	inDirWith(t, map[string]string{"f": "a.channels = c\na.channels.c.type = file\na.channels.c.dataDirs = data\n" +
		"a.sinks = k\na.sinks.k.type = null\na.sinks.k.channel = c\n"})
	args := []string{"channel", "stat", "-n", "a", "-f", "f", "--state-dir", "state"}
	require.Contains(t, run(t, "", args...).stderr, "use the same user and working directory")
	require.NoError(t, os.Mkdir("data", 0o700))
	require.Empty(t, run(t, "", args...).stderr)
}
