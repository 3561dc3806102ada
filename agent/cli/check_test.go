package cli

import (
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
	"example.com/millrace/testserver"
)

// agentOf joins components to one memory channel. Each has keys separated by
// spaces, and a name such as sources.r.
func agentOf(components map[string]string) string {
	text := "a.channels = c\na.channels.c.type = memory\n"
	lists := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(components)) {
		list, short, _ := strings.Cut(name, ".")
		lists[list] += " " + short
		wiring := map[string]string{"sources": " channels=c", "sinks": " channel=c"}[list]
		for pair := range strings.FieldsSeq(components[name] + wiring) {
			text += "a." + name + "." + strings.NewReplacer(`\`, `\\`, "␣", " ").Replace(pair) + "\n"
		}
	}
	return text + "a.sources =" + lists["sources"] + "\na.sinks =" + lists["sinks"] + "\n"
}

// snapshot describes everything below the working directory.
func snapshot(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{}
	require.NoError(t, filepath.Walk(".", func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path) // none for a directory
			all[path] = fmt.Sprint(info.Mode(), info.ModTime(), string(content))
		}
		return err
	}))
	return all
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

func requireVerdicts(t *testing.T, got outcome, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		require.Regexp(t, "(?m)^  "+strings.Replace(pattern, " ", " +", 1), got.stdout)
	}
}

func TestCheckEndsWithEachDifferenceOnceHoweverManyShareIt(t *testing.T) {
	one := agentOf(map[string]string{"sinks.k": "type=null", "sinks.l\x1b": "type=null"})
	inDirWith(t, map[string]string{"f": one + strings.ReplaceAll("\n"+one, "\na.", "\nb.")})
	got := run(t, "", "check", "-f", "f")
	require.Equal(t, exitOK, got.status, got)
	require.Equal(t, 1, strings.Count(got.stdout, "a memory channel holds"))
	require.True(t, strings.HasSuffix(got.stdout,
		"\n  a.sinks.k, a.sinks.l\\x1b, b.sinks.k, b.sinks.l\\x1b\n    - Progress is logged at most once in 10 seconds.\n"), got.stdout)
	require.NotRegexp(t, `(?m)^  (ok|note|FAILED) `, got.stdout, "nothing is probed without --connect")
}

func TestCheckRefusesASecuritySettingThatMonitoringWouldIgnore(t *testing.T) {
	inDirWith(t, map[string]string{"f": agentOf(map[string]string{"sinks.k": "type=null"})})
	got := run(t, "", "check", "-f", "f", "-Dflume.monitoring.type=http", "-Dflume.monitoring.useSSL=true")
	require.Equal(t, exitFailure, got.status)
	require.Contains(t, got.stdout, "error: -Dflume.monitoring.useSSL: looks like a security setting")
}

func TestCheckShowsLinesToPasteAndClosesWithTheHarmlessKeys(t *testing.T) {
	inDirWith(t, map[string]string{"f": "a.channels.c.transactionCapacity = 9\n" +
		agentOf(map[string]string{"sources.r": "type=seq interceptors=i interceptors.i.type=x.TimeInterceptor$Builder"})})
	got := run(t, "", "check", "-f", "f")
	require.Contains(t, got.stdout, "\n    a.sources.r.interceptors.i.type = json_header\n")
	require.True(t, strings.HasSuffix(got.stdout, "harmless: transactionCapacity\n"), got.stdout)
	require.Contains(t, got.stderr, "1 error, 1 warning")
}

func TestConnectLeavesTheDiskAndThePeersUntouched(t *testing.T) {
	ca := testcert.NewCA()
	keystore, err := ca.Server().WriteKeystore(t.TempDir(), testcert.JKS)
	require.NoError(t, err)
	truststore, err := ca.WriteTruststore(t.TempDir(), testcert.PEM)
	require.NoError(t, err)
	plain, secure := testserver.New(t), testserver.New(t, testserver.WithTLSConfig(ca.ServerConfig(ca.Server())))
	var requests atomic.Int64
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	web.TLS = ca.ServerConfig(ca.Server())
	web.StartTLS()
	defer web.Close()
	self, err := os.Executable()
	require.NoError(t, err)

	inDirWith(t, map[string]string{
		"app.log": "line\n", "positions.json": `[{"inode":1,"pos":5,"file":"/app.log"}]`,
		"f": agentOf(map[string]string{
			"sources.busy":   "type=avro bind=127.0.0.1 port=" + portOf(plain.Addr()),
			"sources.tls":    "type=netcat bind=127.0.0.1 port=0 ssl=true keystore=" + keystore + " keystore-password=" + testcert.Password,
			"sources.udp":    "type=syslogudp host=127.0.0.1 port=0",
			"sources.all":    "type=multiport_syslogtcp ports=0",
			"sources.spool":  "type=spooldir spoolDir=. includePattern=.*log deletePolicy=immediate settleTime=0",
			"sources.tail":   "type=TAILDIR filegroups=g filegroups.g=./.*log positionFile=positions.json",
			"sources.fresh":  "type=TAILDIR filegroups=g filegroups.g=./none positionFile=new/positions.json",
			"sources.script": "type=exec shell=" + self + "␣-c command=no-such-builtin␣>made",
			"sinks.avro":     "type=avro hostname=127.0.0.1 ssl=true truststore=" + truststore + " port=" + portOf(secure.Addr()),
			"sinks.thrift":   "type=thrift hosts=dns:///" + plain.Addr(),
			"sinks.http":     "type=http endpoint=" + strings.Replace(web.URL, "//", "//me:hunter2@", 1) + "/hunter2",
			"sinks.files":    "type=file_roll sink.directory=out/today",
		}),
	})
	before := snapshot(t)
	got := run(t, "", "check", "-f", "f", "--connect", "--timeout", "5m", "--state-dir", "state", "-Djavax.net.ssl.trustStore="+truststore)

	require.Equal(t, exitOK, got.status, got)
	requireVerdicts(t, got,
		"ok a: state directory .*state",
		"note a.sources.busy: listening on tcp .*: the port is in use",
		"ok a.sources.tls: listening on tcp", `(ok|note) a.sources.tls: keystore, for .* until \d`,
		"ok a.sources.udp: listening on udp", "ok a.sources.all: listening on tcp 0.0.0.0:0",
		`ok a.sources.spool: spool directory . \(files: 1\)`, "ok a.sources.spool: tracker directory .*flumespool",
		`ok a.sources.tail: group g .*\(files: 1\)`, `ok a.sources.tail: position file .*\(positions: 1\)`,
		"note a.sources.fresh: .*no file matches", "note a.sources.fresh: .*from the beginning",
		"ok a.sources.script: program ", "note a.sources.script: program no-such-builtin: ",
		"ok a.sinks.avro: agent "+secure.Addr(), "ok a.sinks.thrift: agent "+plain.Addr()+" at 127.0.0.1",
		"ok a.sinks.http: connecting to "+web.URL+"$", "ok a.sinks.files: directory out/today")
	require.NotContains(t, got.stdout, "hunter2")
	require.Equal(t, before, snapshot(t))
	require.Empty(t, plain.Events())
	require.Empty(t, secure.Events())
	require.Zero(t, requests.Load())
}

func TestConnectNamesEachTargetThatFails(t *testing.T) {
	up, stranger := testserver.New(t), testserver.New(t, testserver.WithTLS())
	t.Setenv("PRIVATE", "hunter2")
	inDirWith(t, map[string]string{"f": agentOf(map[string]string{
		"sources.spool": "type=spooldir spoolDir=${env:PRIVATE}",
		"sources.tail":  "type=TAILDIR filegroups=g filegroups.g=missing/.* positionFile=f/positions.json",
		"sources.exec":  "type=exec command=./missing␣--password=hunter2",
		"sinks.pair":    "type=avro client.type=default_failover hosts=" + up.Addr() + "," + stranger.Addr(),
		"sinks.tls":     "type=avro ssl=true hosts=" + stranger.Addr(),
		"sinks.http":    "type=http connectTimeout=5m endpoint=https://" + stranger.Addr(),
		"sinks.files":   "type=file_roll sink.directory=f",
	})})
	got := run(t, "", "check", "-f", "f", "--connect", "--timeout", "5m", "--state-dir", "f")

	require.Equal(t, exitFailure, got.status, got)
	require.Equal(t, "millrace check: 9 of 10 targets failed\n", got.stderr, got.stdout)
	requireVerdicts(t, got,
		"FAILED a: state directory", `FAILED a.sources.spool: spool directory \${env:PRIVATE}: \${env:PRIVATE}: `,
		"FAILED a.sources.tail: group g", "FAILED a.sources.tail: position file", "FAILED a.sources.exec: program ./missing: ",
		"ok a.sinks.pair: agent "+up.Addr(), "FAILED a.sinks.pair: agent "+stranger.Addr(),
		"FAILED a.sinks.tls: .*certificate", "FAILED a.sinks.http: .*certificate", "FAILED a.sinks.files: directory f: f: ")
	require.NotContains(t, got.stdout, "hunter2")
	require.Contains(t, got.stdout, "Different than under Flume")
}

func TestConnectShowsAValueFromOutsideAsItsReference(t *testing.T) {
	inDirWith(t, map[string]string{"hunter2": "", "abc": "", "f": agentOf(map[string]string{
		"sinks.long":   "type=file_roll sink.directory=${sys:logs}/today",
		"sinks.short":  "type=file_roll sink.directory=${sys:short}",
		"sinks.nested": "type=file_roll sink.directory=${sys:${sys:short}}",
	})})
	got := run(t, "", "check", "-f", "f", "--connect", "--state-dir", "state", "-Dlogs=hunter2/logs", "-Dshort=abc", "-Dabc=hunter2")
	requireVerdicts(t, got,
		`FAILED a.sinks.long: directory \${sys:logs}/today: `, `FAILED a.sinks.short: directory \${sys:short}: `,
		`FAILED a.sinks.nested: directory \*\*\*: `)
	require.NotRegexp(t, `hunter2|\babc\b`, got.stdout)
}

func TestConnectGivesUpOnAPeerThatNeverAnswers(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	inDirWith(t, map[string]string{"f": agentOf(map[string]string{"sinks.k": "type=avro hosts=" + silent.Addr().String()})})
	got := run(t, "", "check", "-f", "f", "--connect", "--timeout", "100ms", "--state-dir", "state")
	require.Equal(t, exitFailure, got.status, got)
	requireVerdicts(t, got, "FAILED a.sinks.k: .*within 100ms")
}

func TestFlumeEnvIsNotRunAndWhatItWouldSetIsNamed(t *testing.T) {
	t.Setenv("TZ", "")
	t.Setenv("ALREADY", "set")
	script := `export HADOOP_USER_NAME=hunter2
# export JAVA_OPTS="-Dcommented=1"
export JAVA_HOME=/jdk; export ALREADY=1
export JAVA_OPTS="-Xmx2g -Dcom.sun.management.jmxremote -Duser.timezone=UTC \
  -Djavax.net.ssl.trustStorePassword=hunter2 -Dtype=seq" # -Dtrailing
touch ran
`
	for _, saved := range []string{script, "\ufeff" + strings.ReplaceAll(script, "\n", "\r\n")} {
		inDirWith(t, map[string]string{"f": smallAgent, "flume-env.sh": saved})
		for _, command := range []string{"check", "agent -d -n a1"} {
			got := run(t, "", strings.Fields(command+" -c . -f f -Dtype=seq")...)
			require.Equal(t, exitOK, got.status, got)
			require.Contains(t, got.stdout, "flume-env.sh: warning: this script is not run")
			require.Contains(t, got.stdout, "missing: $HADOOP_USER_NAME $TZ -Djavax.net.ssl.trustStorePassword\n")
			require.Contains(t, got.stdout, "0 errors, 1 warning\n")
		}
		for _, command := range []string{"agent --drain", "replay", "channel stat"} {
			got := run(t, "", strings.Fields(command+" -n a1 -c . -f f --state-dir state")...)
			require.Contains(t, got.stderr, "this script is not run", command)
		}
		require.NoFileExists(t, "ran")
		require.NotContains(t, run(t, "", "check", "-f", "f").stdout, "flume-env.sh")
	}
}

func FuzzMissingSettings(f *testing.F) {
	f.Add("export A=1 # -Db\r\nJAVA_OPTS='-Dc.d=e'")
	f.Fuzz(func(t *testing.T, script string) {
		for _, word := range missingSettings(script, nil) {
			require.Regexp(t, `^(\$\w+|-D[\w.-]+)$`, word)
		}
	})
}
