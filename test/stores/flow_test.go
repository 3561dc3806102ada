//go:build stores && linux

package stores

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/manual"
	"example.com/millrace/agent/test/internal/storeproc"
)

var (
	events = flag.Int("events", 30_000, "lines for each server")
	rounds = flag.Int("rounds", 3, "faults for each server: two kills of the agent for each of the server")
)

// badEvery is how many lines there are for each malformed one.
const badEvery = 2500

// recipe returns the first block in a language under a heading of the manual's page.
func recipe(t *testing.T, heading, language string) string {
	t.Helper()
	return manual.Block(t, "agent/http.md", heading, language)
}

// A flow is an agent that runs a recipe.
type flow struct {
	*agentproc.Agent
	t      *testing.T
	binary agentproc.Binary
	dir    string
}

// startFlow changes only the recipe's paths and address, and then adds keys to its sink.
func startFlow(t *testing.T, binary agentproc.Binary, s *storeproc.Server, conf string, sinkKeys ...string) *flow {
	t.Helper()
	f := &flow{t: t, binary: binary, dir: t.TempDir()}
	for _, key := range sinkKeys {
		conf += "a1.sinks.k1." + key + "\n"
	}
	writeFile(t, filepath.Join(f.dir, "clickhouse"), password+"\n")
	writeFile(t, filepath.Join(f.dir, "flume.conf"), strings.NewReplacer(
		"a1.", agentproc.Name+".", "localhost:8123", s.Addr, "localhost:9200", s.Addr,
		"/var/log/app", f.dir, "/var/lib/millrace", f.dir, "/run/secrets", f.dir).Replace(conf))
	f.log()
	f.launch()
	t.Cleanup(func() { f.Close() })
	return f
}

func (f *flow) launch() {
	f.t.Helper()
	var err error
	f.Agent, err = f.binary.Launch(filepath.Join(f.dir, "flume.conf"), agentproc.Monitored()...)
	require.NoError(f.t, err)
}

func (f *flow) log(lines ...string) {
	f.t.Helper()
	file, err := os.OpenFile(filepath.Join(f.dir, "app.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(f.t, err)
	defer file.Close()
	if len(lines) > 0 {
		_, err = file.WriteString(strings.Join(lines, "\n") + "\n")
		require.NoError(f.t, err)
	}
}

func (f *flow) await(what string, done func() bool) {
	f.t.Helper()
	err := agentproc.Poll(f.t.Context(), func() (bool, error) { return done(), nil })
	require.NoError(f.t, err, "waiting for %s\n%s", what, f.Log())
}

func (f *flow) delivered() int64 { return f.count("EventDrainSuccessCount") }

func (f *flow) count(counter string) int64 {
	f.t.Helper()
	metrics, err := f.Metrics(f.t.Context())
	require.NoError(f.t, err)
	n, _ := metrics.Count("SINK.k1", counter) // 0 until the sink has started
	return n
}

// deadLetters returns the reason for each body.
func (f *flow) deadLetters() map[string]string {
	f.t.Helper()
	reasons := map[string]string{}
	require.NoError(f.t, filepath.WalkDir(filepath.Join(f.dir, "state"), func(path string, _ fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || filepath.Base(path) != "dead-letter.jsonl" {
			return nil
		}
		for line := range strings.Lines(readFile(f.t, path)) {
			var letter struct{ Body, Reason string }
			if json.Unmarshal([]byte(line), &letter) == nil { // a kill may cut one short
				reasons[letter.Body] = letter.Reason
			}
		}
		return nil
	}))
	return reasons
}

func goodLine(id int) string {
	return fmt.Sprintf(`{"id":%d,"time":"2027-01-02 10:00:00","level":"INFO","message":"line %[1]d"}`, id)
}

// A malformation is the format of a line with an id, and part of the server's reason for refusing it.
type malformation struct{ format, reason string }

// survive logs numbered lines, and kills the agent or the server while each part of them is
// being delivered. count returns how many different ids the server has, and how many rows.
// survive returns the sum of the good lines' ids.
func (f *flow) survive(s *storeproc.Server, malformations []malformation, count func() (distinct, rows int)) (sum int) {
	f.t.Helper()
	bad, id := map[string]string{}, 0
	logPart := func() {
		lines := make([]string, *events/(2**rounds))
		for i := range lines {
			id++
			lines[i] = goodLine(id)
			if id%badEvery == badEvery/2 {
				m := malformations[len(bad)%len(malformations)]
				lines[i] = fmt.Sprintf(m.format, id)
				bad[lines[i]] = m.reason
			} else {
				sum += id
			}
		}
		f.log(lines...)
	}
	for round := range *rounds {
		before := f.delivered()
		logPart()
		f.await("a delivery", func() bool { return f.delivered() > before })
		if round%3 == 1 {
			failures := f.count("EventWriteFail")
			s.Kill()
			logPart()
			f.await("a failure", func() bool { return f.count("EventWriteFail") > failures })
			s.Start()
		} else {
			require.NoError(f.t, f.Kill())
			logPart()
			f.launch()
		}
		f.await("every line", func() bool {
			distinct, _ := count()
			return distinct >= id-len(bad) && len(f.deadLetters()) >= len(bad)
		})
	}
	require.NoError(f.t, f.Stop(f.t.Context()))

	distinct, rows := count()
	require.Equal(f.t, id-len(bad), distinct)
	letters := f.deadLetters()
	require.Len(f.t, letters, len(bad))
	for line, reason := range bad {
		require.Contains(f.t, letters[line], reason, line)
	}
	f.t.Logf("%d lines through %d kills: %d stored, %d duplicates, %d dead letters", id, *rounds, distinct, rows-distinct, len(letters))
	return sum
}

// requireFailure logs good lines, which must stay in the channel while /healthz shows cause.
func (f *flow) requireFailure(cause string) {
	f.t.Helper()
	var lines []string
	for id := range 150 {
		lines = append(lines, goodLine(id))
	}
	f.log(lines...)
	addr, err := f.MonitorAddr(f.t.Context())
	require.NoError(f.t, err)
	f.await(cause, func() bool {
		response, err := http.Get("http://" + addr + "/healthz")
		require.NoError(f.t, err)
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body) // a part would only be read again
		return strings.Contains(string(page), cause) && strings.Contains(f.Log(), "component is failing")
	})
	require.Zero(f.t, f.delivered())
	require.Empty(f.t, f.deadLetters())
	require.NotContains(f.t, f.Log(), password)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}
