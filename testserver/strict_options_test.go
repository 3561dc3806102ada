package testserver_test

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestAStrictServerTakesOnlyItsOwnSettings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, quiet := new(testserver.Network), slog.New(slog.DiscardHandler)
		var servers []*testserver.Server
		for _, strict := range []testserver.Option{
			testserver.WithAvro(), testserver.WithDeflate(), testserver.WithThrift(), testserver.WithThriftBinary(),
		} {
			servers = append(servers, testserver.New(t, strict, testserver.WithNetwork(network), testserver.WithLogger(quiet)))
		}
		for i, s := range servers {
			for j, other := range servers {
				props := other.Properties()
				props[rpcclient.KeyHosts] = s.Addr()
				client, err := rpcclient.New(props, rpcclient.WithDialer(network.Dial), rpcclient.WithLogger(quiet))
				require.NoError(t, err)
				require.Equal(t, i == j, client.Append(t.Context(), event.Event{}) == nil, props)
				require.NoError(t, client.Close())
			}
			require.Len(t, s.Events(), 1)
		}
	})
}

func TestThriftCannotBeCompressed(t *testing.T) {
	_, err := testserver.Listen(testserver.WithThrift(), testserver.WithDeflate())
	require.Error(t, err)
}
