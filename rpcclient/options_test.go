package rpcclient_test

import (
	"context"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestTypedOptionsOverrideProperties(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		given := merge(hostsOf(s), props{"Batch-Size": "50", "request-timeout": "1h"})
		client := r.client(given, rpcclient.WithBatchSize(4), rpcclient.WithRequestTimeout(1500*time.Millisecond))
		require.NoError(r, client.AppendBatch(r.Context(), numbered(6)))
		require.Equal(r, []int{4, 2}, s.Calls())
		require.Empty(r, r.logs.String())

		s.Inject(testserver.Hang)
		took, err := r.appendWithin(time.Minute, client, "x")
		require.ErrorIs(r, err, os.ErrDeadlineExceeded)
		require.Equal(r, 1500*time.Millisecond, took)

		neverConnects := rpcclient.WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		took, _ = r.appendWithin(time.Minute, r.client(given, neverConnects, rpcclient.WithConnectTimeout(time.Second)), "x")
		require.Equal(r, time.Second, took)
	})
}

func TestATypedOptionIsCheckedLikeItsKeyAndLeavesThePropertiesAlone(t *testing.T) {
	given := props{"hosts": "127.0.0.1:1"}
	_, err := rpcclient.New(given, rpcclient.WithBatchSize(0), rpcclient.WithConnectTimeout(-time.Second))
	require.ErrorContains(t, err, rpcclient.KeyBatchSize)
	require.ErrorContains(t, err, rpcclient.KeyConnectTimeout)
	require.Len(t, given, 1)
}

// These constants repeat another package's values, so that their documentation shows them.
func TestEachTLSConstantNamesAKey(t *testing.T) {
	var names []string
	for _, spec := range rpcclient.Keys() {
		names = append(names, spec.Name)
	}
	require.Subset(t, names, []string{
		rpcclient.KeySSL, rpcclient.KeyServerName, rpcclient.KeyTruststore, rpcclient.KeyTruststorePassword, rpcclient.KeyTruststoreType,
		rpcclient.KeyKeystore, rpcclient.KeyKeystorePassword, rpcclient.KeyKeystoreType, rpcclient.KeyKeystoreKey, rpcclient.KeyKeyPassword,
		rpcclient.KeyTrustAllCerts, rpcclient.KeyIncludeProtocols, rpcclient.KeyExcludeProtocols,
		rpcclient.KeyIncludeCipherSuites, rpcclient.KeyExcludeCipherSuites,
	})
}
