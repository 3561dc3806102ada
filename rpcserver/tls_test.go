package rpcserver_test

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/link"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/testcert"
	"example.com/millrace/rpcserver"
)

// stack adds layers to conn from the outside in: T for TLS and D for deflate.
func stack(t *testing.T, conn net.Conn, layers string, config *tls.Config) (io.ReadWriter, error) {
	t.Helper()
	config.ServerName = "localhost"
	l := link.New(conn)
	for _, layer := range layers {
		if layer == 'D' {
			require.NoError(t, l.StartDeflate(6))
		} else if _, err := l.StartTLS(tls.Client, config); err != nil {
			return nil, err
		}
	}
	return linkStream{l}, nil
}

// A linkStream's writes leave with its next read.
type linkStream struct{ *link.Conn }

func (s linkStream) Read(p []byte) (int, error)  { return s.Reader().Read(p) }
func (s linkStream) Write(p []byte) (int, error) { return len(p), s.Queue(p) }

// withoutTickets keeps a server from writing while its client does, which a
// pipe has no space for.
func withoutTickets(config *tls.Config) *tls.Config {
	config.SessionTicketsDisabled = true
	return config
}

func TestLayersComeInEitherOrderAndTheHandlerSeesThem(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		ca := testcert.NewCA()
		peers := make(chan rpcserver.Peer, 1)
		r := serve(t, &rpcserver.Server{
			TLSConfig: withoutTickets(ca.MutualServerConfig(ca.Server())),
			Handler: rpcserver.HandlerFunc(func(ctx context.Context, _ call) error {
				peer, _ := rpcserver.PeerFromContext(ctx)
				peers <- peer
				return nil
			}),
		})
		for _, layers := range []string{"T", "TD", "DT"} {
			stream, err := stack(t, r.dial(), layers, ca.ClientConfig(ca.Client("web-1")))
			require.NoError(t, err)
			require.Equal(t, "OK", newPeer(t, codec, stream).call(hello).Status)
			peer := <-peers
			require.Equal(t, codec.String(), peer.Protocol)
			require.Equal(t, layers != "T", peer.Deflate)
			require.Equal(t, "web-1", peer.TLS.PeerCertificates[0].Subject.CommonName)
		}
		require.Empty(t, r.logged())
	})
}

func TestATLSServerRefusesWrongLayersAndUntrustedClients(t *testing.T) {
	for _, tc := range []struct {
		layers    string
		anonymous bool
		want      string
	}{
		{"", false, "requires TLS"},
		{"D", false, "requires TLS"},
		{"TT", false, "closed a connection"},
		{"DTD", false, "closed a connection"},
		{"TDT", false, "closed a connection"},
		{"T", true, "certificate"},
	} {
		t.Run(tc.layers, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ca := testcert.NewCA()
				r := serve(t, &rpcserver.Server{TLSConfig: withoutTickets(ca.MutualServerConfig(ca.Server()))})
				config := ca.ClientConfig(ca.Client("web-1"))
				if tc.anonymous {
					config = ca.ClientConfig()
				}
				stream, err := stack(t, r.dial(), tc.layers, config)
				if err == nil {
					p := newPeer(t, avro.Codec{}, stream)
					_, _ = stream.Write(p.encode(hello))
					_, err = p.frames.Next()
				}
				require.Error(t, err)
				r.requireOneLine(tc.want)
				require.Empty(t, r.stored())
			})
		})
	}
}

func TestAHandshakeHasTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := testcert.NewCA()
		r, start := serve(t, &rpcserver.Server{TLSConfig: ca.ServerConfig(ca.Server())}), time.Now()
		p := r.connect(avro.Codec{})
		send(p.out, []byte{0x16, 3, 1})
		p.requireHangUp()
		require.Equal(t, 10*time.Second, time.Since(start))
		r.requireOneLine("10000 ms for a TLS handshake")
	})
}

func TestARenewedKeystoreServesTheNextConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, old, renewed := t.TempDir(), testcert.NewCA(), testcert.NewCA()
		keystore, err := old.Server().WriteKeystore(dir, testcert.PEM)
		require.NoError(t, err)
		settings, err := rpcserver.LoadTLSConfig(config.Properties{"ssl": "true", "keystore": keystore}, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		r := serve(t, &rpcserver.Server{TLSConfig: settings})
		before, err := stack(t, r.dial(), "T", old.ClientConfig())
		require.NoError(t, err)

		_, err = renewed.Server("localhost", "a.longer.file.example").WriteKeystore(dir, testcert.PEM)
		require.NoError(t, err)
		after, err := stack(t, r.dial(), "T", renewed.ClientConfig())
		require.NoError(t, err)
		for _, stream := range []io.ReadWriter{before, after} {
			require.Equal(t, "OK", newPeer(t, avro.Codec{}, stream).call(hello).Status)
		}
	})
}

func TestLoadTLSConfigNeedsSSLAndAKeystore(t *testing.T) {
	settings, err := rpcserver.LoadTLSConfig(nil, nil)
	require.NoError(t, err)
	require.Nil(t, settings)

	_, err = rpcserver.LoadTLSConfig(config.Properties{"ssl": "true"}, nil)
	var wrong *config.ConfigError
	require.ErrorAs(t, err, &wrong)
	require.Equal(t, "keystore", wrong.Key)
}

func TestLoadTLSConfigRefusesASecuritySettingThatItWouldIgnore(t *testing.T) {
	_, err := rpcserver.LoadTLSConfig(config.Properties{"needClientAuth": "true"}, nil)
	require.ErrorIs(t, err, config.ErrIgnoredSecurity)
}
