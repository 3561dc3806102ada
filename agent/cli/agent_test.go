package cli

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const smallAgent = `a1.sources = r
a1.channels = c
a1.sources.r.type = ${sys:type:-embedded}
a1.sources.r.channels = c
a1.channels.c.type = memory
a1.sinks = k
a1.sinks.k.type = null
a1.sinks.k.channel = c
`

func TestTheExampleAgentsPassCheckWithNoWarning(t *testing.T) {
	files, err := filepath.Glob("../../examples/agents/*.conf")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		got := run(t, "", "check", "-f", file)
		require.Equal(t, exitOK, got.status, got)
		require.Contains(t, got.stdout, "\n0 errors, 0 warnings\n")
	}
}

func TestCheckDrawsEachSoundAgentAndListsTheProblemsOfTheRest(t *testing.T) {
	inDirWith(t, map[string]string{"f": smallAgent + "stray\n" + strings.NewReplacer("a1", "a2", "null", "nul").Replace(smallAgent)})
	require.Equal(t, outcome{exitFailure, `f:9: warning: stray: ignored, because it does not start with an agent's name and no value refers to it
agent a1
  source r (embedded)
    ` + "`" + `-> channel c
  channel c (memory)
    ` + "`" + `-> sink k (null)
f:16: error: a2.sinks.k.type: there is no sink of type "nul"; did you mean null?
`, "millrace check: 1 error, 1 warning\n"}, run(t, "", "check", "-f", "f"))
	require.Equal(t, exitOK, run(t, "", "check", "-f", "f", "-n", "a1").status)
}

func TestFlumeNgSpellingsAreAccepted(t *testing.T) {
	inDirWith(t, map[string]string{"f": smallAgent, "empty": ""})
	for _, args := range []string{
		"agent -d -n a1 -f f -f empty -Dtype=seq",
		"node --dryrun --name=a1 -conf-file f -Dtype=seq -c conf -i 30 --no-reload-conf",
		"-Dtype=seq agent -d -name a1 --conf-f=f --conf conf -no-reload -Dflume.root.logger=INFO,console",
		"check -n a1 -f -Dtype=seq f -Dflag -user me -C lib",
	} {
		got := run(t, "", strings.Fields(args)...)
		require.Equal(t, exitOK, got.status, got)
		require.Contains(t, got.stdout, "source r (seq)", args)
	}
	require.Contains(t, run(t, "", "check", "-Xmx1g", "-f", "f", "-javaagent:a.jar=key").stderr, "no effect (flags -Xmx1g -javaagent:a.jar)")
	require.Empty(t, run(t, "", "check", "-Xmx1g", "-f", "f", "-Dflume.root.logger=warn,console").stderr)
}

func TestAnAgentThatCannotStartSaysWhy(t *testing.T) {
	inDirWith(t, map[string]string{"f": smallAgent})
	for args, want := range map[string]outcome{
		"-n a1":                                {status: exitUsage, stderr: "-f FILE"},
		"-f f":                                 {status: exitUsage, stderr: "-n NAME"},
		"-n a1 -f f -i -1":                     {status: exitUsage, stderr: "poll-interval"},
		"-n a1 -f f --log-format xml":          {status: exitUsage, stderr: "text or json"},
		"-n a1 -z zk.invalid":                  {status: exitFailure, stderr: "ZooKeeper"},
		"-n a1 -u file:f":                      {status: exitFailure, stderr: "URL is not supported"},
		"-n a9 -f f":                           {status: exitFailure, stderr: "defined: a1"},
		"-n a1 -f f -Dtype=jms":                {status: exitFailure, stderr: "f:3: error: "},
		"-n a1 -f f --state-dir f":             {status: exitFailure, stderr: "--state-dir"},
		"-n a1 -f f -Dflume.monitoring.type=x": {status: exitFailure, stderr: "flume.monitoring.type"},
	} {
		got := run(t, "", strings.Fields("agent --state-dir state "+args)...)
		require.Equal(t, want.status, got.status, args)
		require.Contains(t, got.stderr, want.stderr, args)
	}
}

func TestEveryLineOfATextLogIsDatedEvenTheLastError(t *testing.T) {
	inDirWith(t, map[string]string{"f": smallAgent})
	got := run(t, "", strings.Fields("agent --state-dir state -n a1 -f f -Dtype=jms")...)
	require.Contains(t, got.stderr, "f:3: ")
	for line := range strings.Lines(got.stderr) {
		stamp, _, _ := strings.Cut(line, " ")
		_, err := time.Parse(time.RFC3339, stamp)
		require.NoError(t, err, line)
	}
}

func TestEveryLineOfAJSONLogIsAnObjectEvenTheLastError(t *testing.T) {
	inDirWith(t, map[string]string{"f": smallAgent + "stray\n"})
	got := run(t, "", strings.Fields("agent --state-dir state -n a1 -f f --log-format json -Xmx1g -Dtype=jms")...)
	var levels []string
	for line := range strings.Lines(got.stderr) {
		var record struct{ Level string }
		require.NoError(t, json.Unmarshal([]byte(line), &record), line)
		levels = append(levels, record.Level)
	}
	require.Equal(t, []string{"INFO", "WARN", "ERROR"}, levels)
}

func TestNoLogLevelHidesTheLastError(t *testing.T) {
	inDirWith(t, map[string]string{"f": smallAgent})
	for format, want := range map[string]string{"text": " error: millrace agent: f:3: ", "json": `"level":"ERROR","msg":"millrace agent: f:3: `} {
		got := run(t, "", strings.Fields("agent --state-dir state -n a1 -f f -Dtype=jms -Dflume.root.logger=OFF --log-format "+format)...)
		require.Contains(t, got.stderr, want)
	}
}
