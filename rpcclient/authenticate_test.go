package rpcclient_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/rpcclient"
)

func TestKerberosKeysWithoutTheModuleNameIt(t *testing.T) {
	for _, key := range []string{rpcclient.KeyKerberos, rpcclient.KeyClientPrincipal, rpcclient.KeyClientKeytab, rpcclient.KeyServerPrincipal} {
		_, err := rpcclient.New(props{"hosts": "127.0.0.1:1", "transport": "thrift", key: "true"})
		require.ErrorContains(t, err, "example.com/millrace/contrib/kerberos", key)
	}
}

func TestKerberosKeysThatAreTurnedOffAreAccepted(t *testing.T) {
	client, err := rpcclient.New(props{"hosts": "127.0.0.1:1", "kerberos": "false", "client-keytab": "flume.keytab"})
	require.NoError(t, err)
	require.NoError(t, client.Close())
}

func TestAnInvalidKerberosValueIsNotCalledFalse(t *testing.T) {
	var logs strings.Builder
	_, err := rpcclient.New(props{"hosts": "127.0.0.1:1", "kerberos": "yes", "client-keytab": "flume.keytab"},
		rpcclient.WithLogger(slog.New(slog.NewTextHandler(&logs, nil))))
	require.ErrorContains(t, err, "true or false")
	require.Empty(t, logs.String())
}
