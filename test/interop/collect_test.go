//go:build interop

package interop_test

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

const (
	lastLine = "the end" // of each input, so that no test has to guess how long to wait
	knock    = "is anybody there"
)

// The input of testdata/collect.conf.
var (
	awkwardText = "plain\n\n  spaces\t \nCRLF\r\nlone\rCR\ntwo\r\r\ngröße 世界 🌊\n" + strings.Repeat("long ", 1900) + "\n"
	tailedFiles = []string{"logs/app.log", "logs/app 'old' <a&b>.log", "logs/access.log"}

	// Oldest first, which is the order of spooling.
	collectedFiles = []struct{ name, text string }{
		{tailedFiles[0], awkwardText + "not UTF-8: \xff\xfe\n" + lastLine + "\n"},
		{tailedFiles[1], lastLine + "\n"},
		{tailedFiles[2], "GET /\n" + lastLine + "\nunfinished"},
		{"logs/access.log.1", "does not match\n"},
		{"spool/z.log", awkwardText},
		{"spool/empty.log", ""},
		{"spool/ignored.tmp", "ignored\n"},
		{"spool/.hidden", "hidden\n"},
		{"spool/old.log.COMPLETED", "done before\n"},
		{"spool/deeper/b.log", "no LF"},
		{"spool/a.log", lastLine + "\n"},
		{"exec.txt", awkwardText + "not UTF-8: \xff\n" + lastLine},
	}

	// RFC 3164 has no year, so only a recent day means the same to each of Flume's parsers.
	yesterday      = time.Now().AddDate(0, 0, -1).Format(time.Stamp)
	syslogMessages = []string{
		"no priority",
		"<x>bad priority",
		"<13>no time or host",
		"<34>" + yesterday + " web-01 su[42]: 'su root' failed",
		"<0>" + yesterday + " 10.0.0.7 kernel:  größe 世界 🌊 ",
		"<191>1 2024-02-29T23:59:58Z db.example.com app 7 ID47 - plain",
		`<165>1 2024-02-29T23:59:58+01:00 db app - - [origin@1 ip="10.0.0.7"] structured`,
		"<14>1 2024-02-29T23:59:58-08:00 - app - - - no host",
		"<14>2024-02-29T23:59:58+05:30 db app: no version",
		"<14>1 2024-02-29T23:59:58.500+01:00 db fraction and zone",
		"<15>after a message with a version",
		"<14>1 2024-02-29T23:59:50.5Z db one digit",
		"<14>1 2024-02-29T23:59:58.123456Z db six digits",
		"<14>1 2024-02-29T23:59:58Z db ",
		"<14>1 2024-02-29T23:59:58Z db app - - - \ufeffbyte order mark",
		"<192>1 2024-02-29T23:59:58Z db priority out of range",
		"<014>1 2024-02-29T23:59:58Z db leading zero",
		"<14>1 2024-02-29T23:59:58Z db " + lastLine,
	}
)

// regexParsed has the sinks of the sources that use the first of Flume's two syslog parsers.
var regexParsed = []string{"tcp", "kept", "udp"}

// differences has each place where Millrace means to write something else than Flume.
var differences = []struct {
	why, java, ours string
	sinks           []string
}{
	{"Flume ignores the zone of a time with a fraction", "timestamp=1709251198500", "timestamp=1709247598500", regexParsed},
	{"Flume gives a message the priority of the one before", ", priority=14, version=1} <15>", "} <15>", regexParsed},
	{"Flume reads a fraction of .5 as 5 ms", "timestamp=1709251190005", "timestamp=1709251190500", regexParsed},
	{"Flume writes a host of - as null", " null app", " - app", []string{"kept"}},
	{"Millrace drops the CR of a CRLF", "CRLF\r\n", "CRLF\n", []string{"spool"}},
	{"Millrace drops the CR of a CRLF", "two\r\r\n", "two\r\n", []string{"spool"}},
	{"Millrace ends no line at a CR alone", "lone\n{} CR\n{} two\n{} \n", "lone\rCR\n{} two\r\n", []string{"exec"}},
	{"Millrace keeps bytes that are not UTF-8", "\uFFFD", "\xff", []string{"exec"}},
}

// corrected applies the differences to Java's lines. Each must apply exactly once.
func corrected(t *testing.T, sink string, lines []string) []string {
	t.Helper()
	text := strings.Join(lines, "")
	for _, d := range differences {
		if slices.Contains(d.sinks, sink) {
			require.Equal(t, 1, strings.Count(text, d.java), d.why)
			text = strings.Replace(text, d.java, d.ours, 1)
		}
	}
	return slices.Collect(strings.Lines(text))
}

func TestCollectingUnderBothAgents(t *testing.T) {
	t.Setenv("TZ", "UTC") // for both agents: some of Java's timestamps depend on it
	launchJava, launchOurs := launchers(t)
	javaHost, ourHost := newHost(t), newHost(t)
	java, ours := javaHost.collect(t, launchJava), ourHost.collect(t, launchOurs)

	for _, sink := range collectSinks {
		t.Run("SinkWritesTheSameLines/"+sink, func(t *testing.T) { assert.Equal(t, corrected(t, sink, java[sink]), ours[sink]) })
	}
	t.Run("SpooledFilesGetTheSameNames", func(t *testing.T) {
		assert.Contains(t, javaHost.spooled(t), "z.log.COMPLETED")
		assert.Equal(t, javaHost.spooled(t), ourHost.spooled(t))
	})
	t.Run("OurTaildirResumesFromJavas", func(t *testing.T) { javaHost.resume(t, launchOurs) })
	t.Run("JavasTaildirResumesFromOurs", func(t *testing.T) { ourHost.resume(t, launchJava) })
	t.Run("OurTaildirPrefersJavasNewerPositions", func(t *testing.T) { ourHost.resume(t, launchOurs) })
}

// A host is a folder of logs, which one agent after another collects.
type host struct{ dir string }

func newHost(t *testing.T) host {
	t.Helper()
	h := host{t.TempDir()}
	require.NoError(t, os.CopyFS(h.dir, os.DirFS("testdata")))
	for i, file := range collectedFiles {
		path, written := filepath.Join(h.dir, file.name), time.Now().Add(time.Duration(i-60)*time.Minute)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(file.text), 0o600))
		require.NoError(t, os.Chtimes(path, written, written))
	}
	return h
}

// A collection is one run of an agent on a host.
type collection struct {
	anyAgent
	out   string            // has a folder for each sink
	ports map[string]string // by source
}

var collectSinks = []string{"tail", "spool", "exec", "tcp", "kept", "multi", "udp"}

func (h host) start(t *testing.T, launch launcher) collection {
	t.Helper()
	ports, err := flume.FreePorts("tcp", "kept", "multi", "udp")
	require.NoError(t, err)
	c := collection{out: t.TempDir(), ports: ports}
	for _, sink := range collectSinks {
		require.NoError(t, os.Mkdir(filepath.Join(c.out, sink), 0o700))
	}
	defines := []string{"-Ddir=" + h.dir, "-Dout=" + c.out, "-Dfile.encoding=UTF-8"}
	for source, port := range ports {
		defines = append(defines, "-D"+source+"="+port)
	}
	c.anyAgent, err = launch(filepath.Join(h.dir, "collect.conf"), defines)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// collect runs an agent until it has all the input, and returns each sink's lines.
func (h host) collect(t *testing.T, launch launcher) map[string][]string {
	t.Helper()
	c := h.start(t, launch)
	c.sendSyslog(t)
	for _, sink := range collectSinks {
		c.await(t, sink, lastLine, 1)
	}
	c.await(t, "tail", lastLine, len(tailedFiles))
	require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) {
		return slices.Contains(h.spooled(t), "a.log.COMPLETED"), nil
	}), c.Log())
	require.NoError(t, c.Stop(t.Context()))

	general := strings.NewReplacer(h.dir, "DIR", "port="+c.ports["multi"], "port=PORT")
	lines := map[string][]string{}
	for _, sink := range collectSinks {
		for _, line := range c.lines(t, sink) {
			if !strings.Contains(line, knock) {
				lines[sink] = append(lines[sink], general.Replace(line))
			}
		}
	}
	slices.Sort(lines["tail"]) // the files may be read in any order, and each line has its offset
	return lines
}

// resume adds a line to each tailed file, and requires that an agent sends nothing
// from before. It would do so ahead of the new line.
func (h host) resume(t *testing.T, launch launcher) {
	t.Helper()
	var want []string
	for _, name := range tailedFiles {
		path := filepath.Join(h.dir, name)
		old, err := os.ReadFile(path)
		require.NoError(t, err)
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		require.NoError(t, err)
		_, err = fmt.Fprintln(file, t.Name())
		require.NoError(t, err)
		require.NoError(t, file.Close())
		unfinished := old[strings.LastIndexByte(string(old), '\n')+1:]
		want = append(want, fmt.Sprintf("%s} %s%s\n", path, unfinished, t.Name()))
	}
	c := h.start(t, launch)
	c.await(t, "tail", t.Name(), len(tailedFiles))
	require.NoError(t, c.Stop(t.Context()))

	got := c.lines(t, "tail")
	for i, line := range got {
		_, line, _ = strings.Cut(line, "path=")
		got[i] = strings.Replace(line, ", team=edge", "", 1)
	}
	assert.ElementsMatch(t, want, got)
}

// spooled returns the names in the spooling folder, without the agent's own state.
func (h host) spooled(t *testing.T) (names []string) {
	t.Helper()
	for _, pattern := range []string{"[^.]*", "[^.]*/*"} {
		matches, err := fs.Glob(os.DirFS(filepath.Join(h.dir, "spool")), pattern)
		require.NoError(t, err)
		names = append(names, matches...)
	}
	return names
}

func (c collection) sendSyslog(t *testing.T) {
	t.Helper()
	for _, source := range slices.Sorted(maps.Keys(c.ports)) {
		network, addr := "tcp", "127.0.0.1:"+c.ports[source]
		if source == "udp" {
			network = "udp"
			require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) {
				send(t, network, addr, knock)
				return len(c.lines(t, source)) > 0, nil
			}), c.Log())
		} else {
			require.NoError(t, flume.AwaitListening(t.Context(), addr), c.Log())
		}
		send(t, network, addr, syslogMessages...)
	}
}

func send(t *testing.T, network, addr string, messages ...string) {
	t.Helper()
	conn, err := net.Dial(network, addr)
	require.NoError(t, err)
	defer conn.Close()
	for _, message := range messages {
		_, err := io.WriteString(conn, message+"\n")
		require.NoError(t, err)
	}
}

// await returns once a sink has written n lines with the given ending.
func (c collection) await(t *testing.T, sink, ending string, n int) {
	t.Helper()
	var text string
	err := agentproc.Poll(t.Context(), func() (bool, error) {
		text = strings.Join(c.lines(t, sink), "")
		return strings.Count(text, ending+"\n") >= n, nil
	})
	require.NoError(t, err, "sink %s wrote:\n%s\nand the agent logged:\n%s", sink, text, c.Log())
}

func (c collection) lines(t *testing.T, sink string) []string {
	t.Helper()
	return readLines(t, filepath.Join(c.out, sink))
}
