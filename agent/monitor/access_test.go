package monitor_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/statustest"
	"example.com/millrace/agent/monitor"
	"example.com/millrace/internal/testcert"
)

// definesOf takes pairs of a setting's short name and its value.
func definesOf(pairs ...string) map[string]string {
	defines := map[string]string{}
	for pairs = append([]string{"type", "http", "port", "0", "bind", "127.0.0.1"}, pairs...); len(pairs) > 0; pairs = pairs[2:] {
		defines["flume.monitoring."+pairs[0]] = pairs[1]
	}
	return defines
}

func serve(t *testing.T, pairs ...string) *monitor.Server {
	t.Helper()
	server, err := monitor.Listen(definesOf(pairs...), statustest.Sample, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return server
}

// fetch returns the response's status code and body.
func fetch(t *testing.T, url, token string, config *tls.Config) string {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(r)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func TestATokenGuardsAllButTheProbesWhichThenNameNothing(t *testing.T) {
	url := serve(t, "auth.token", "t0ken").URL()
	for _, path := range []string{"/", "/js/page.js", "/flow", "/Metrics", "/metrics?format=prometheus"} {
		assert.Regexp(t, "^401 ", fetch(t, url+path, "", nil), path)
		assert.Regexp(t, "^401 ", fetch(t, url+path, "other", nil), path)
		assert.Regexp(t, "^200 ", fetch(t, url+path, "t0ken", nil), path)
	}
	assert.Equal(t, "200 degraded\n", fetch(t, url+"/healthz", "", nil))
	assert.Equal(t, "200 ready\n", fetch(t, url+"/readyz", "", nil))
	assert.Contains(t, fetch(t, url+"/healthz", "t0ken", nil), `"k1"`)
}

func TestATruststoreDemandsACertificateOfAllButTheProbes(t *testing.T) {
	ca, dir := testcert.NewCA(), t.TempDir()
	keystore, err := ca.Server().WriteKeystore(dir, testcert.JKS)
	require.NoError(t, err)
	truststore, err := ca.WriteTruststore(dir, testcert.JKS)
	require.NoError(t, err)
	t.Setenv("STORE_PASSWORD", testcert.Password)
	encrypted := []string{"ssl", "true", "keystore", keystore, "keystore-password", "${env:STORE_PASSWORD}"}
	anonymous := ca.ClientConfig()
	certified := ca.ClientConfig(ca.Client("prometheus"))

	url := serve(t, encrypted...).URL()
	assert.Regexp(t, "^https:", url)
	assert.Regexp(t, "^200 ", fetch(t, url+"/flow", "", anonymous))

	url = serve(t, append(encrypted, "truststore", truststore)...).URL()
	assert.Regexp(t, "^403 ", fetch(t, url+"/flow", "", anonymous))
	assert.Regexp(t, "^200 ", fetch(t, url+"/flow", "", certified))
	assert.Equal(t, "200 degraded\n", fetch(t, url+"/healthz", "", anonymous))
}

func TestAReloadReadsTheTokenAgainAndKeepsItIfThatFails(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte("old\n"), 0o600))
	server := serve(t, "auth.token", "${file:"+path+"}")
	assert.Regexp(t, "^200 ", fetch(t, server.URL()+"/flow", "old", nil))

	require.NoError(t, os.WriteFile(path, []byte("new\n"), 0o600))
	require.NoError(t, server.Reload())
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.Error(t, server.Reload())
	assert.Regexp(t, "^401 ", fetch(t, server.URL()+"/flow", "old", nil))
	assert.Regexp(t, "^200 ", fetch(t, server.URL()+"/flow", "new", nil))
}

func TestAProtectionThatWouldNotWorkIsRefusedWithoutShowingSecrets(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	t.Setenv("EMPTY", "")
	for _, pair := range [][]string{
		{"auth.token", ""}, // what a shell makes of an unquoted reference
		{"auth.token", "${env:EMPTY}"},
		{"auth.token", "hunter2${env:NO_SUCH_VARIABLE}"},
		{"auth.token", "${file:missing}"},
		{"token", "hunter2"},
		{"keystore", "a.jks"},
		{"keystore", "${env:SECRET}", "ssl", "true"},
		{"port", "${env:SECRET}"},
	} {
		_, err := monitor.Check(definesOf(pair...), slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, "flume.monitoring."+pair[0])
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
