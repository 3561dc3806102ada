package cli

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
)

// exposed returns each key and address that check lists as open.
func exposed(t *testing.T, args ...string) (found []string) {
	t.Helper()
	got := run(t, "", append([]string{"check", "-f", "f"}, args...)...)
	require.Equal(t, exitOK, got.status, got)
	for _, match := range regexp.MustCompile(`(?m)^  (\S+ on \S+): `).FindAllStringSubmatch(got.stdout, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestCheckListsWhatListensBeyondLoopbackWithNoAuthentication(t *testing.T) {
	ca, dir := testcert.NewCA(), t.TempDir()
	keystore, err := ca.Server().WriteKeystore(dir, testcert.JKS)
	require.NoError(t, err)
	truststore, err := ca.WriteTruststore(dir, testcert.JKS)
	require.NoError(t, err)
	tls := " ssl=true keystore=" + keystore + " keystore-password=" + testcert.Password
	inDirWith(t, map[string]string{"f": agentOf(map[string]string{
		"sinks.k":           "type=null",
		"sources.default":   "type=http port=1",
		"sources.encrypted": "type=avro bind=:: port=2" + tls,
		"sources.hidden":    "type=netcat bind=${sys:host} port=3",
		"sources.local":     "type=avro bind=LOCALHOST port=4",
		"sources.local6":    "type=syslogudp host=[::1] port=5",
		"sources.many":      "type=multiport_syslogtcp ports=6,7",
		"sources.mutual":    "type=avro bind=0.0.0.0 port=8 truststore=" + truststore + tls,
		"sources.udp":       "type=netcatudp port=9",
	})})
	require.Equal(t, []string{
		"a.sources.default on 0.0.0.0:1", "a.sources.encrypted on [::]:2", "a.sources.hidden on ${sys:host}:3",
		"a.sources.many on 0.0.0.0:6", "a.sources.many on 0.0.0.0:7", "a.sources.udp on 0.0.0.0:9",
	}, exposed(t, "-Dhost=inner.invalid"))
}

func TestCheckListsMonitoringUntilItIsProtected(t *testing.T) {
	inDirWith(t, map[string]string{"f": agentOf(map[string]string{"sinks.k": "type=null"}), "token": "t0ken\n"})
	const on = "-Dflume.monitoring.type=http"
	require.Empty(t, exposed(t))
	require.Equal(t, []string{"monitoring on 0.0.0.0:41414"}, exposed(t, on))
	require.Empty(t, exposed(t, on, "-Dflume.monitoring.bind=127.0.0.1"))
	require.Empty(t, exposed(t, on, "-Dflume.monitoring.auth.token=${file:token}"))
}
