package rpcclient_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/rpcclient"
)

func TestPropertiesComeFromTheEnvironment(t *testing.T) {
	for name, value := range map[string]string{
		"ENVTEST_HOSTS": "web-1,h2", "ENVTEST_HOSTS_WEB_1": "a.test:1", "ENVTEST_HOSTS_H2": "b.test:1", "ENVTEST_HOSTS_SPARE_1": "c.test:1",
		"ENVTEST_CLIENT_TYPE": "failover", "ENVTEST_MAX_BACKOFF": "5s", "envtest_batchsize": "7", "ENVTEST_KEY_PASSWORD": "a=b # c",
		"ENVTEST_PROTOCOL": " ", "ENVTEST_BATCH_SISE": "1", "ENVTESTS_SSL": "true",
	} {
		t.Setenv(name, value)
	}
	want := props{
		"hosts": "web-1,h2", "hosts.web-1": "a.test:1", "hosts.h2": "b.test:1", "hosts.spare_1": "c.test:1",
		"client.type": "failover", "maxBackoff": "5s", "batch-size": "7", "key-password": "a=b # c", "batch-sise": "1",
	}
	require.Equal(t, want, rpcclient.PropertiesFromEnv("ENVTEST"))
	require.Equal(t, want, rpcclient.PropertiesFromEnv("ENVTEST_"))

	t.Setenv("HASH_HEADER", "user")
	unprefixed := rpcclient.PropertiesFromEnv("")
	require.Equal(t, "user", unprefixed["hash-header"])
	require.NotContains(t, unprefixed, "envtest-hosts")
}

func TestAMisspeltSecurityVariableIsAnError(t *testing.T) {
	t.Setenv("ENVTEST_HOSTS", "a.test:1")
	t.Setenv("ENVTEST_SSL_ENABLED", "true")
	_, err := rpcclient.New(rpcclient.PropertiesFromEnv("ENVTEST"))
	require.ErrorContains(t, err, "ssl-enabled")
}
