package rpcclient_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestAClientThatIsAskedForTLSNeverSendsPlainText(t *testing.T) {
	plain := testserver.New(t)
	client, err := rpcclient.New(props{"hosts": plain.Addr(), "tls": "true", "connect-timeout": "200ms"})
	require.NoError(t, err)
	defer client.Close()
	require.Error(t, client.Append(t.Context(), event.NewText("private", nil)))
	require.Empty(t, plain.Events())

	_, err = rpcclient.New(props{"hosts": plain.Addr(), "useSSL": "true"})
	require.ErrorIs(t, err, config.ErrIgnoredSecurity)
	_, err = rpcclient.NewFailover([]rpcclient.RpcClient{client}, props{"ssl": "true"})
	require.ErrorIs(t, err, config.ErrIgnoredSecurity)
}
