package fluentbit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/internal/flume"
)

const pollInterval = 10 * time.Millisecond

// A starter starts an agent on the file input. The agent writes one file in the directory
// output or, if that is "", discards its events. For a remote job, output is a host:port.
type starter func(ctx context.Context, h *harness.Harness, j job, input, output string) (process, error)

// A process is a running agent, which ends when its harness is closed.
type process struct {
	pid       int
	discarded measure.Counter
	withLog   func(error) error
}

// startMillrace leaves every key at its default.
func startMillrace(ctx context.Context, h *harness.Harness, j job, input, output string) (process, error) {
	dir, err := h.TempDir()
	if err != nil {
		return process{}, err
	}
	const name = harness.FlowName
	source := map[string]string{
		"type": "taildir", "filegroups": "logs", "filegroups.logs": input, "positionFile": filepath.Join(dir, "positions.json"),
	}
	if j.container {
		source = map[string]string{"type": "kubernetes", "logDir": filepath.Join(input, "..", "..", "..")}
	}
	maps.Copy(source, j.source)
	sink := map[string]string{"type": "null"}
	if j.remote != nil {
		sink = maps.Clone(j.remote.sink)
		sink[cmp.Or(j.remote.endpointKey, "endpoint")] = "http://" + output
	} else if output != "" {
		sink = map[string]string{"type": "file_roll", "sink.directory": output, "sink.rollInterval": "0"}
	}
	var components flume.Components
	components.Add("sources", name, source, map[string]string{"channels": name})
	components.Add("channels", name, map[string]string{"type": "memory"})
	components.Add("sinks", name, sink, map[string]string{"channel": name})
	a, err := h.LaunchComponents(h.MillraceLauncher(), components)
	if err != nil {
		return process{}, err
	}
	return process{pid: a.PID(), discarded: a.Counter(ctx, harness.Takes, name), withLog: a.WithLog}, nil
}

// fluentBitConf follows the "Performance tips" of Fluent Bit's manual: large buffers, and
// the input on a thread of its own. The short flush keeps the last lines from waiting.
const fluentBitConf = `[SERVICE]
 flush 0.2
 grace 1
 log_level warn
 parsers_file parsers.conf
[INPUT]
 name tail
 path %s
 read_from_head on
 db positions.db
 buffer_chunk_size 1M
 buffer_max_size 1M
 threaded on
%s%s[OUTPUT]
 match *
%s`

// chunkCount is in the line that Fluent Bit 5's output counter prints for each chunk.
var chunkCount = regexp.MustCompile(`"log_records":(\d+),`)

func fluentBitStarter(binary string) starter {
	return func(ctx context.Context, h *harness.Harness, j job, input, output string) (process, error) {
		dir, err := h.TempDir()
		if err != nil {
			return process{}, err
		}
		sink := " name counter\n"
		if j.remote != nil {
			sink = j.remote.fluentBitOutput(output)
		} else if output != "" {
			sink = " name file\n format plain\n file out\n path " + output + "\n"
			if j.container {
				sink = strings.Replace(sink, "format plain", "format template\n template {log}", 1)
			}
		}
		conf, counts := filepath.Join(dir, "fluent-bit.conf"), filepath.Join(dir, "counts")
		if err := errors.Join(
			os.WriteFile(conf, fmt.Appendf(nil, fluentBitConf, input, j.input, j.filters, sink), 0o600),
			os.WriteFile(filepath.Join(dir, "parsers.conf"), []byte(j.parsers), 0o600),
		); err != nil {
			return process{}, err
		}
		stdout, err := os.Create(counts)
		if err != nil {
			return process{}, err
		}
		defer stdout.Close()
		// Without stdbuf the counts would stay in a buffer until the exit.
		cmd, err := measure.Start(ctx, stdout, "stdbuf", "-oL", binary, "--quiet", "--workdir", dir, "--config", conf)
		if err != nil {
			return process{}, err
		}
		stop := sync.OnceValue(cmd.Stop)
		h.Cleanup(func() { _ = stop() }) // the output has been checked by then
		withLog := func(err error) error { return errors.Join(err, stop()) }
		discarded := measure.Counter{Pause: pollInterval, Read: func() (int64, error) { return sumCounts(counts) }}
		return process{pid: cmd.PID(), discarded: discarded, withLog: withLog}, nil
	}
}

func sumCounts(path string) (sum int64, err error) {
	text, err := os.ReadFile(path)
	for _, match := range chunkCount.FindAllSubmatch(text, -1) {
		n, _ := strconv.ParseInt(string(match[1]), 10, 64) // it has only digits
		sum += n
	}
	return sum, err
}
