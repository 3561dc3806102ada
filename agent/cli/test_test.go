package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// routedConf drops DEBUG lines, and routes the others by their first word.
const routedConf = `
a.sources = r
a.channels = files topics
a.sinks = h k
a.sources.r.type = avro
a.sources.r.bind = 127.0.0.1
a.sources.r.port = 1
a.sources.r.channels = files topics
a.sources.r.interceptors = quiet app mask
a.sources.r.interceptors.quiet.type = regex_filter
a.sources.r.interceptors.quiet.regex = DEBUG
a.sources.r.interceptors.quiet.excludeEvents = true
a.sources.r.interceptors.app.type = regex_extractor
a.sources.r.interceptors.app.regex = ^(\\w+)
a.sources.r.interceptors.app.serializers = s
a.sources.r.interceptors.app.serializers.s.name = app
a.sources.r.interceptors.mask.type = search_replace
a.sources.r.interceptors.mask.searchPattern = \\d+
a.sources.r.interceptors.mask.replaceString = N
a.sources.r.selector.type = multiplexing
a.sources.r.selector.header = app
a.sources.r.selector.mapping.web = files
a.sources.r.selector.mapping.db = topics
a.channels.files.type = memory
a.channels.topics.type = memory
a.sinks.h.type = hdfs
a.sinks.h.channel = files
a.sinks.h.hdfs.path = hdfs://nn:8020/logs/%{app}/%Y
a.sinks.k.type = org.apache.flume.sink.kafka.KafkaSink
a.sinks.k.channel = topics
a.sinks.k.kafka.bootstrap.servers = 127.0.0.1:1
a.sinks.k.kafka.topic = logs-%{app}
`

const routedSample = "web 200\ndb 7\nweb DEBUG\nother\n"

func TestTestShowsWhatHappensToEachLineAndWritesNothing(t *testing.T) {
	inDirWith(t, map[string]string{"conf": routedConf})
	home := t.TempDir()
	t.Setenv("HOME", home)
	got := run(t, routedSample, "test", "-f", "conf", "--json", "--header", "timestamp=1000000000000")
	require.Equal(t, exitOK, got.status, got.stderr)
	want := `{"headers":{"timestamp":"1000000000000","app":"web"},"body":"web N","channels":["files"],"destinations":{"h":"hdfs://nn:8020/logs/web/2001/FlumeData.*"}}
{"headers":{"timestamp":"1000000000000","app":"db"},"body":"db N","channels":["topics"],"destinations":{"k":"logs-db"}}
{"dropped_by":"quiet"}
{"headers":{"timestamp":"1000000000000","app":"other"},"body":"other","channels":[]}
`
	require.Equal(t, want, got.stdout)
	for dir, want := range map[string]int{home: 0, ".": 1} {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, entries, want)
	}

	got = run(t, "web \x1b[2J 1\n", "test", "-f", "conf")
	require.Regexp(t, `(?s)in +web \\x1b\[2J 1\n +app .*app="web"\n +mask .*web \\x1b\[NJ N\n.*files -> h .*timestamp`, got.stdout)
}

func TestTestComparesWithExpectedResults(t *testing.T) {
	const db = `{"body":"db N"}` + "\n"
	for expected, wantErr := range map[string]string{
		"\uFEFF\r\n" + `{"body":"db N","headers":{"app":"*"},"channels":["topics"],"destinations":{"k":"logs-db"}} ` + "\r\n": "",
		db:                                       "",
		db + db:                                  "want 2",
		"":                                       "want 0",
		`{"body":"db 7"}`:                        "`db 7`",
		`{"body":"db N","headers":{}}`:           "header app",
		`{"body":"db N","channels":[]}`:          "`topics`",
		`{"body":"db N","destinations":{}}`:      "`logs-db`",
		`{"body":"db N","refused":{"k":"name"}}`: "`name`",
		`{"dropped_by":"quiet"}`:                 "`quiet`",
		`{"error":""}`:                           "error",
		`{"body":"db N","chanels":[]}`:           "chanels",
		"\n{}":                                   "line 2",
		`{"body":"db N"} {"body":"db N"}`:        "line 1",
	} {
		inDirWith(t, map[string]string{"conf": routedConf, "sample": "db 7", "expected": expected})
		got := run(t, "", "test", "-f", "conf", "--expect", "expected", "sample")
		require.Equal(t, wantErr != "", got.status == exitFailure, "%s\n%+v", expected, got)
		require.Contains(t, got.stdout+got.stderr, wantErr)
	}

	// What --json prints is accepted, a sink's refusal included.
	inDirWith(t, map[string]string{"conf": routedConf, "sample": routedSample + "db \xff"})
	printed := run(t, "", "test", "-f", "conf", "--json", "sample").stdout
	require.Contains(t, printed, `"refused":{"h":`)
	require.Equal(t, exitOK, run(t, printed, "test", "-f", "conf", "--expect", "-", "sample").status)
}

func TestTestAppliesTheSourcesFraming(t *testing.T) {
	const syslogLine = "<13>1 2026-01-02T03:04:05Z web app - - - hi"
	for keys, tc := range map[string]struct{ sample, want string }{
		"type=TAILDIR filegroups=g filegroups.g=/none/.* headers.g.k=v multiline.pattern=^E": {
			"\uFEFFE 1\r\n at x\r\nE 2", `{"headers":{"k":"v"},"body":"E 1\\n at x",.*\n.*"E 2"`},
		"type=spooldir spoolDir=/none deserializer=BLOB basenameHeader=true": {"a\nb\n", `"basename":"sample"},"body":"a\\nb\\n"`},
		"type=spooldir spoolDir=/none inputCharset=ISO-8859-1":               {"\xe9\nb", `"é".*\n.*"b"`},
		"type=syslogtcp port=1 clientIPHeader=ip":                            {"43 " + syslogLine + syslogLine, `("Severity":"5".*"ip":"127.0.0.1".*hi".*\n.*){2}`},
		"type=syslogudp port=1":                                              {syslogLine + "\n", `"timestamp":"1767323045000"`},
		"type=multiport_syslogtcp ports=5 portHeader=p":                      {syslogLine, `"p":"5"`},
		"type=exec command=false charset=UTF-16LE":                           {"a\x00\n\x00", `^{"headers":{},"body":"a\\u0000",.*\n[^{]`},
		"type=netcat bind=127.0.0.1 port=1 max-line-length=3":                {"ab\nabc\n", `"body":"ab".*\n(?s:.*)line 2`},
		"type=http port=1":                                                   {`[{"headers":{"k":"v"},"body":"a"},{"body":"b"}]`, `{"k":"v"},"body":"a".*\n.*"body":"b"`},
		"type=http port=1 handler=lines handler.mandatoryParameters=p":       {"a\r\n\nb", `{"p":"sample"},"body":"a".*\n.*"body":"b"`},
		"type=http port=1 handler=json_lines":                                {"{}\nnot JSON", `^[^{]*record 2`},
		"type=org.apache.flume.source.kafka.KafkaSource kafka.bootstrap.servers=127.0.0.1:1 kafka.topics=t": {
			"a\n", `"timestamp":"\d+","topic":"t"`},
	} {
		conf := "a.sources=r\na.channels=c\na.channels.c.type=memory\na.sources.r.channels=c\na.sources.r." + strings.ReplaceAll(keys, " ", "\na.sources.r.")
		inDirWith(t, map[string]string{"conf": conf, "sample": tc.sample})
		got := run(t, "", "test", "-f", "conf", "--json", "sample")
		require.Regexp(t, tc.want, got.stdout+got.stderr, keys)
	}
}

func TestTestReadsEventsInJSON(t *testing.T) {
	inDirWith(t, map[string]string{"conf": routedConf})
	got := run(t, `{"headers":{"topic":"chosen"},"body":"db"}`+"\n\nnot JSON\n", "test", "-f", "conf", "--events", "--json")
	require.Equal(t, exitFailure, got.status)
	require.Contains(t, got.stdout, `"destinations":{"k":"chosen"}`)
	require.Contains(t, got.stderr, "line 3")
}

func TestTestNamesTheChoices(t *testing.T) {
	inDirWith(t, map[string]string{"conf": routedConf, "more": "b.channels = c\nb.sources = r"})
	for args, want := range map[string]string{"--source nope": "--source: r", "-f more": "a, b"} {
		got := run(t, "", strings.Fields("test -f conf "+args)...)
		require.Equal(t, exitUsage, got.status)
		require.Contains(t, got.stderr, want)
	}
}
