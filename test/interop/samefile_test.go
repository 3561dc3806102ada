//go:build interop

package interop_test

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

// The input of testdata/routing.conf, and how many lines each sink must then write.
var (
	logLines = []string{
		"2024-02-29 23:59:58.123+0100 ERROR payment refused card=4111111111111111 card=5500000000000004",
		"2024-03-01 00:00:00.000-0800 WARN disk at 91% on größe-01 🌊",
		"2024-03-01 00:00:01.500+0000 INFO short card=12345 stays",
		"2024-03-01 00:00:02.000+0000 DEBUG dropped",
		"2024-03-01 00:00:03.000+0000 INFO Debug in any case is dropped",
		"2024-03-01 00:00:04.000+0000 FATAL debugger is another word, and the level is not mapped",
		"\tat com.example.Pay.run(Pay.java:42) ",
		"",
	}
	requests = []string{
		`[{"headers": {"timestamp": "1", "level": "ERROR", "password": "p", "x-trace": "t", "box-id": "7"}, "body": "caf\u00e9 \"世界\" \ud83c\udf0a"},
		  {"headers": {"timestamp": "2", "level": "error", "origin": "kept", "token": "t"}, "body": "levels match by case"}]`,
		`[]`,
		`[{"headers": {"timestamp": 3, "ok": true, "ratio": 1.50}, "body": 42, "other": [1, {}]}, {"headers": {"timestamp": "4"}}]`,
		`{"body": "not in an array"}`,
	}
	linesBySink = map[string]int{"alerts": 3, "audit": 3, "rest": 7}
)

// An anyAgent is Flume's or ours.
type anyAgent interface {
	Metrics(context.Context) (agentproc.Metrics, error)
	Log() string
	Stop(context.Context) error
	Close()
}

// A launcher starts an agent on a file, with arguments of the form -Dname=value.
type launcher func(conf string, defines []string) (anyAgent, error)

func launchers(t *testing.T) (java, ours launcher) {
	t.Helper()
	release, err := flume.Install(t.Context(), flume.Latest)
	require.NoError(t, err)
	millrace := buildMillrace(t)
	java = func(conf string, defines []string) (anyAgent, error) { return release.Launch(conf, defines...) }
	ours = func(conf string, defines []string) (anyAgent, error) {
		return millrace.Launch(conf, append(defines, agentproc.Monitored()...)...)
	}
	return java, ours
}

// An outcome is all that a user can see of a run.
type outcome struct {
	answers []string
	lines   map[string][]string // by sink
	metrics agentproc.Metrics
}

func TestSameFileUnderBothAgents(t *testing.T) {
	launchJava, launchOurs := launchers(t)
	java, ours := runRouting(t, launchJava), runRouting(t, launchOurs)

	t.Run("SendersGetTheSameAnswers", func(t *testing.T) { assert.Equal(t, java.answers, ours.answers) })
	t.Run("SinksWriteTheSameLines", func(t *testing.T) {
		for sink, n := range linesBySink {
			assert.Len(t, java.lines[sink], n, sink)
			assert.Equal(t, java.lines[sink], ours.lines[sink], sink)
		}
	})
	t.Run("MetricsHaveEachOfJavasNames", func(t *testing.T) {
		require.Len(t, java.metrics, 7, "all the components but netcat, which Java leaves out")
		for component, values := range java.metrics {
			missing := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool {
				return ours.metrics[component][name] != ""
			})
			assert.Empty(t, missing, component)
		}
	})
	t.Run("MetricsCountTheSameEvents", func(t *testing.T) {
		for component, values := range java.metrics {
			for _, name := range []string{
				"Type", "StopTime", "EventReceivedCount", "EventAcceptedCount", "AppendBatchReceivedCount", "AppendBatchAcceptedCount",
				"EventReadFail", "ChannelCapacity", "EventPutSuccessCount", "EventTakeSuccessCount", "EventDrainSuccessCount", "Open",
			} {
				if want, ok := values[name]; ok {
					assert.Equal(t, want, ours.metrics[component][name], "%s of %s", name, component)
				}
			}
		}
	})
}

func runRouting(t *testing.T, launch launcher) outcome {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	for sink := range linesBySink {
		require.NoError(t, os.Mkdir(filepath.Join(dir, sink), 0o700))
	}
	ports, err := flume.FreePorts("lines", "web")
	require.NoError(t, err)
	agent, err := launch(filepath.Join(dir, "routing.conf"),
		[]string{"-Ddir=" + dir, "-Dlines=" + ports["lines"], "-Dweb=" + ports["web"], "-Dfile.encoding=UTF-8"})
	require.NoError(t, err)
	defer agent.Close()
	for _, port := range ports {
		require.NoError(t, flume.AwaitListening(t.Context(), "127.0.0.1:"+port), agent.Log())
	}

	o := outcome{lines: map[string][]string{}}
	o.answers = append(typeLines(t, "127.0.0.1:"+ports["lines"]), postRequests(t, "127.0.0.1:"+ports["web"])...)
	for sink := range linesBySink {
		require.NoError(t, agentproc.Poll(t.Context(), func() (_ bool, err error) {
			o.metrics, err = agent.Metrics(t.Context())
			return o.metrics["SINK."+sink]["EventDrainSuccessCount"] == o.metrics["CHANNEL."+sink]["EventPutSuccessCount"], err
		}), agent.Log())
		o.lines[sink] = readLines(t, filepath.Join(dir, sink))
	}
	return o
}

func typeLines(t *testing.T, addr string) (answers []string) {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	for _, line := range logLines {
		_, err := fmt.Fprintln(conn, line)
		require.NoError(t, err)
		answer, err := replies.ReadString('\n')
		require.NoError(t, err)
		answers = append(answers, answer)
	}
	return answers
}

func postRequests(t *testing.T, addr string) (statuses []string) {
	t.Helper()
	defer http.DefaultClient.CloseIdleConnections()
	for _, body := range requests {
		resp, err := http.Post("http://"+addr, "application/json; charset=utf-8", strings.NewReader(body))
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		statuses = append(statuses, fmt.Sprint(resp.StatusCode))
	}
	return statuses
}

// readLines returns the lines of a folder's files, with any headers sorted: Java writes them in hash order.
func readLines(t *testing.T, dir string) (lines []string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			if headers, body, ok := strings.Cut(line, "} "); ok && line[0] == '{' {
				line = "{" + strings.Join(slices.Sorted(strings.SplitSeq(headers[1:], ", ")), ", ") + "} " + body
			}
			lines = append(lines, line)
		}
	}
	return lines
}
