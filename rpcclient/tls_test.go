package rpcclient_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
	"example.com/millrace/testserver"
)

func TestEventsArriveOverMutualTLS(t *testing.T) {
	large := event.Event{Body: noise(3 << 20)}
	for _, order := range []string{"encrypt-first", "compress-first"} {
		everywhere(t, func(r *rig) {
			s := r.server(testserver.WithMutualTLS())
			client := r.client(merge(s.Properties(), props{"compression-order": order}))
			r.send(client, "a", "b")
			require.NoError(r, client.Append(r.Context(), large))
			r.send(client, "c")
			require.Equal(r, []string{"a", "b", string(large.Body), "c"}, bodies(s))
			require.EqualValues(r, 1, r.dials.Load())
		})
	}
}

func trusting(r *rig, ca *testcert.CA, dir string) props {
	path, err := ca.WriteTruststore(dir, testcert.JKS)
	require.NoError(r, err)
	return props{"ssl": "true", "truststore": path, "truststore-password": testcert.Password}
}

func TestACertificateFaultIsNamedAndPermanent(t *testing.T) {
	ca, stranger := testcert.NewCA(), testcert.NewCA()
	for name, tc := range map[string]struct {
		server *tls.Config
		want   string
	}{
		"expired":               {ca.ServerConfig(ca.Expired().Server()), "expired"},
		"wrong name":            {ca.ServerConfig(ca.Server("other.test")), "server-name"},
		"unknown authority":     {stranger.ServerConfig(stranger.Server()), "truststore"},
		"no client certificate": {ca.MutualServerConfig(ca.Server()), "keystore"},
	} {
		t.Run(name, func(t *testing.T) {
			onSockets(t, func(r *rig) {
				s := r.server(testserver.WithTLSConfig(tc.server))
				err := r.client(merge(hostsOf(s), trusting(r, ca, r.TempDir()))).Append(r.Context(), text("x"))
				require.ErrorContains(r, err, tc.want)
				require.True(r, r.failure(err).Permanent())
				require.NotContains(r, err.Error()+r.logs.String(), testcert.Password)
				require.Empty(r, s.Events())
			})
		})
	}
}

func TestARenewedTruststoreIsPickedUp(t *testing.T) {
	old, renewed := testcert.NewCA(), testcert.NewCA()
	onSockets(t, func(r *rig) {
		s, dir := r.server(testserver.WithTLSConfig(renewed.ServerConfig(renewed.Server()))), r.TempDir()
		client := r.client(merge(hostsOf(s), trusting(r, old, dir)))
		require.Error(r, client.Append(r.Context(), text("x")))
		trusting(r, renewed, dir)
		r.send(client, "y")
	})
}

func TestAMismatchOfTLSIsNamed(t *testing.T) {
	onSockets(t, func(r *rig) {
		encrypted, plain := r.server(testserver.WithTLS()), r.server()
		for want, p := range map[string]props{
			"set ssl = true":     hostsOf(encrypted),
			"does not speak TLS": merge(encrypted.Properties(), hostsOf(plain)),
		} {
			err := r.client(p).Append(r.Context(), text("x"))
			require.ErrorContains(r, err, want)
			require.True(r, r.failure(err).Permanent())
			require.Zero(r, r.failure(err).InDoubt)
		}
		require.Empty(r, append(encrypted.Events(), plain.Events()...))
	})
}
