package fluentbit

import (
	"cmp"
	"context"
	"errors"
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

// startMillrace leaves every key that the job does not set at its default.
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
	channel := map[string]string{"type": "memory"}
	if j.durable {
		channel = map[string]string{"type": "file", "checkpointDir": filepath.Join(dir, "checkpoint"), "dataDirs": filepath.Join(dir, "data")}
	}
	var components flume.Components
	components.Add("sources", name, source, map[string]string{"channels": name})
	components.Add("channels", name, channel, j.channel)
	components.Add("sinks", name, sink, map[string]string{"channel": name})
	a, err := h.LaunchComponents(h.MillraceLauncher(), components)
	if err != nil {
		return process{}, err
	}
	return process{pid: a.PID(), discarded: a.Counter(ctx, harness.Takes, name), withLog: a.WithLog}, nil
}

// fluentBitConf returns a configuration whose output has the lines in sink.
func fluentBitConf(j job, path, sink string) string {
	service := "[SERVICE]\n grace 1\n log_level warn\n parsers_file parsers.conf\n"
	input := "[INPUT]\n name tail\n path " + path + "\n read_from_head on\n db positions.db\n" + j.input
	if !j.untuned {
		// These follow the "Performance tips" of Fluent Bit's manual. The short flush
		// keeps the last lines from waiting.
		service += " flush 0.2\n"
		input += " buffer_chunk_size 1M\n buffer_max_size 1M\n threaded on\n"
	}
	if j.durable {
		service += " storage.path buffer\n storage.sync full\n"
		input += " storage.type filesystem\n"
	}
	return service + input + j.filters + "[OUTPUT]\n match *\n" + sink
}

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
			if j.want == nil {
				sink = strings.Replace(sink, "format plain", "format template\n template {log}", 1)
			}
		}
		conf, counts := filepath.Join(dir, "fluent-bit.conf"), filepath.Join(dir, "counts")
		if err := errors.Join(
			os.WriteFile(conf, []byte(fluentBitConf(j, input, sink)), 0o600),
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
