package cli

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/testserver"
)

func TestSendTakesFilesAndStdinInOrder(t *testing.T) {
	agent := testserver.New(t)
	inDirWith(t, map[string]string{"a": "\ufeff1\r\n2", "b": "\ufeff4\n"})
	require.Zero(t, run(t, "3\n", "send", "--to", "dns:///"+agent.Addr(), "--header", "k=a=b,c", "a", "-", "b"))
	require.Equal(t, []string{"1", "2", "3", "4"}, bodies(agent))
	require.Equal(t, event.Headers{{Key: "k", Value: "a=b,c"}}, agent.Events()[3].Headers)
}

func TestSendWarnsOfAFileWhoseLinesEndInCR(t *testing.T) {
	agent := testserver.New(t)
	require.Contains(t, run(t, "1\r2\r", "send", "--to", agent.Addr()).stderr, "line 1 holds a carriage return")
	require.Equal(t, []string{"1\r2\r"}, bodies(agent))
}

func TestSendChecksEveryFileFirst(t *testing.T) {
	agent := testserver.New(t)
	inDirWith(t, map[string]string{"a": "1\n"})
	for path, want := range map[string]string{"absent": "absent", ".": "is a directory"} {
		got := run(t, "", "send", "--to", agent.Addr(), "a", path)
		require.Equal(t, exitFailure, got.status)
		require.Contains(t, got.stderr, want)
	}
	require.Empty(t, agent.Calls())
}

func TestSendNamesALineThatIsTooLong(t *testing.T) {
	agent := testserver.New(t)
	inDirWith(t, map[string]string{"a": "1\n", "b": "2\ntoo long\n3\n"})
	require.Equal(t, outcome{status: exitFailure, stderr: "" +
		"millrace send: b: line 2: event too large: max-event-size is 4 bytes, headers included\n" +
		"millrace send: 2 lines stored\n",
	}, run(t, "", "send", "--to", agent.Addr(), "--set", "max-event-size=4", "a", "b"))
	require.Equal(t, []string{"1", "2"}, bodies(agent))
}

func TestSeveralHostsFailOverOrBalance(t *testing.T) {
	a, b := testserver.New(t), testserver.New(t)
	args := []string{"send", "--to", a.Addr() + "," + b.Addr(), "--set", "batch-size=1"}
	require.Zero(t, run(t, "1\n2\n", append(args, "--balance")...))
	require.Len(t, a.Events(), 1)
	require.Len(t, b.Events(), 1)

	require.Zero(t, run(t, "3\n4\n", args...))
	require.Len(t, a.Events(), 3)

	a.Stop()
	got := run(t, "5\n", append(args, "--retry-for", "0")...)
	require.Equal(t, exitOK, got.status)
	require.Contains(t, got.stderr, "warning: host is down")
	require.Len(t, b.Events(), 2)
}

func TestRoutingFlagsKeepTheRestOfClientType(t *testing.T) {
	two := []string{"a:1", "b:1"}
	for _, tc := range []struct {
		flags                        clientFlags
		given, clientType, transport string
	}{
		{clientFlags{to: two}, "THRIFT", "failover", "thrift"},
		{clientFlags{to: two}, "default_loadbalance", "default_loadbalance", ""},
		{clientFlags{to: two, balance: true}, "org.apache.flume.api.ThriftRpcClient", "loadbalance", "thrift"},
		{clientFlags{to: two[:1], transport: "thrift"}, "avro", "default", "thrift"},
	} {
		props := &properties{values: config.Properties{"Client.Type": tc.given}}
		require.NoError(t, tc.flags.route(props))
		clientType, _ := props.values.Lookup("client.type")
		require.Equal(t, []string{tc.clientType, tc.transport}, []string{clientType, props.values["transport"]}, tc.given)
	}
}

func TestPropertiesFileWarnsByLineAndYieldsToSet(t *testing.T) {
	agent := testserver.New(t)
	inDirWith(t, map[string]string{"p": "hosts = h\r\nhosts.h = " + agent.Addr() + "\r\nBatch-Size = wrong\r\nbakcoff = \\d\r\n"})
	got := run(t, "1\n2\n", "send", "-P", "p", "--set", "batch-size=1")
	require.Equal(t, exitOK, got.status)
	require.Contains(t, got.stderr, "warning: p: line 4: bakcoff: a lone backslash")
	require.Contains(t, got.stderr, "(key bakcoff, at p:4): unknown key")
	require.Equal(t, []int{1, 1}, agent.Calls())
}

func TestAWrongCertificateEndsSendOnAQuietPipe(t *testing.T) {
	agent := testserver.New(t, testserver.WithTLS())
	quiet, w := io.Pipe()
	defer w.Close()
	var stderr strings.Builder
	status := Run(t.Context(), builtin.Registry(), []string{"send", "--to", agent.Addr(), "--set", "ssl=true", "--retry-for", "1h"},
		io.MultiReader(strings.NewReader("line\n"), quiet), io.Discard, &stderr)
	require.Equal(t, exitFailure, status)
	require.Regexp(t, `millrace send: .*unknown authority.*\nmillrace send: 0 lines stored\n$`, stderr.String())
}

func TestAvroClientTakesFlumesFlags(t *testing.T) {
	agent := testserver.New(t)
	host, port, err := net.SplitHostPort(agent.Addr())
	require.NoError(t, err)
	inDirWith(t, map[string]string{"log": "1\n", "headers": "Key = a value\n", "props": "hosts = " + agent.Addr()})

	require.Zero(t, run(t, "", "avro-client", "--conf", "conf", "-Xmx20m", "-Dflume.root.logger=INFO,console",
		"-H", host, "-p", port, "-F", "log", "-R", "headers"))
	require.Zero(t, run(t, "2\n", "avro-client", "--rpcProps", "props", "--headerFile", "headers"))
	headers := map[string]string{"Key": "a value"}
	require.Equal(t, []event.Event{event.NewText("1", headers), event.NewText("2", headers)}, agent.Events())
}
