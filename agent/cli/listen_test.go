package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
)

func TestSendReachesListenOnEachTransport(t *testing.T) {
	const text = "one\n\n\xff\x1b[0m\n"
	ctx, stop := context.WithCancel(t.Context())
	var stdout strings.Builder
	addr, wait := listen(ctx, t, &stdout)
	for _, flags := range []string{"", "--set compression-type=deflate", "--transport thrift", "--transport thrift --set protocol=binary"} {
		require.Zero(t, run(t, text, strings.Fields("send --to "+addr+" "+flags)...), flags)
	}
	stop()
	require.Equal(t, outcome{stderr: "received 12 events\n"}, wait())
	require.Equal(t, strings.Repeat(text, 4), stdout.String())
}

func TestJSONRoundTripsOverMutualTLS(t *testing.T) {
	const text = `{"headers":{"a":"1"},"body":"two\nlines"}` + "\n" + `{"headers":{},"body_base64":"/wA="}` + "\n"
	ca, dir := testcert.NewCA(), t.TempDir()
	truststore, err := ca.WriteTruststore(dir, testcert.PEM)
	require.NoError(t, err)
	keys := func(id testcert.Identity) string {
		keystore, err := id.WriteKeystore(dir, testcert.PKCS12)
		require.NoError(t, err)
		return fmt.Sprintf("ssl=true\ntruststore=%s\nkeystore=%s\nkeystore-password=%s\n",
			filepath.ToSlash(truststore), filepath.ToSlash(keystore), testcert.Password)
	}
	inDirWith(t, map[string]string{"server": keys(ca.Server()), "client": keys(ca.Client("sender"))})

	ctx, stop := context.WithCancel(t.Context())
	var stdout strings.Builder
	addr, wait := listen(ctx, t, &stdout, "--json", "-P", "server")
	require.Zero(t, run(t, text, "send", "--json", "--to", addr, "-P", "client"))
	require.Equal(t, exitFailure, run(t, text, "send", "--to", addr, "--retry-for", "0").status, "plain text is refused")
	stop()
	require.Equal(t, exitOK, wait().status)
	require.Equal(t, text, stdout.String()) //nolint:testifylint // several objects, compared byte for byte
}

func TestAFailedWriteIsAnsweredAndEndsListen(t *testing.T) {
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	addr, wait := listen(t.Context(), t, w)
	sent := run(t, "line\n", "send", "--to", addr, "--retry-for", "0")
	require.Equal(t, exitFailure, sent.status)
	require.Contains(t, sent.stderr, "FAILED")

	got := wait()
	require.Equal(t, exitFailure, got.status)
	require.Contains(t, got.stderr, "received 0 events\nmillrace listen: cannot write the events")
}

func TestBenchCountsWhatListenReceives(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var stdout strings.Builder
	addr, wait := listen(ctx, t, &stdout, "--quiet")
	var events float64
	for _, flags := range []string{"--batch 1 --callers 8", "--batch 300 --text --transport thrift", "--producer"} {
		got := run(t, "", strings.Fields("bench --json --duration 100ms --to "+addr+" "+flags)...)
		require.Equal(t, exitOK, got.status, got.stderr)
		var report map[string]float64
		require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
		require.InEpsilon(t, report["events"], report["events_per_second"]*report["seconds"], 1e-6)
		require.GreaterOrEqual(t, report["latency_p99_us"], report["latency_p50_us"])
		require.Contains(t, got.stdout, `"errors":0`)
		events += report["events"]
	}
	stop()
	require.Equal(t, outcome{stderr: fmt.Sprintf("received %.0f events\n", events)}, wait())
	require.Empty(t, stdout.String())
}
