package tlsconfig_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/rpc/tlsconfig"
	"example.com/millrace/internal/testcert"
)

func requireExplained(t *testing.T, err error, want string) {
	t.Helper()
	require.Error(t, err)
	explained := tlsconfig.Explain(fmt.Errorf("dial: %w", err))
	require.ErrorContains(t, explained, want)
	require.ErrorIs(t, explained, err)
	require.Same(t, explained, tlsconfig.Explain(explained))
	require.True(t, tlsconfig.Permanent(err))
	require.True(t, tlsconfig.Permanent(explained))
}

func TestExplainNamesTheFixOnBothSides(t *testing.T) {
	ca, stranger := testcert.NewCA(), testcert.NewCA()
	trust := truststore(t, t.TempDir(), ca, testcert.PEM)
	named := client(t, props{"truststore": trust, "server-name": "localhost"})
	only := func(cfg *tls.Config, version uint16, suites ...uint16) *tls.Config {
		cfg.MinVersion, cfg.MaxVersion, cfg.CipherSuites = version, version, suites
		return cfg
	}
	plain, mutual := ca.ServerConfig(ca.Server()), ca.MutualServerConfig(ca.Server())
	const refused = "refused our certificate"
	for name, tc := range map[string]struct {
		client, server         *tls.Config
		wantClient, wantServer string
	}{
		"expired":                 {ca.ClientConfig(), ca.ServerConfig(ca.Expired().Server()), "expired on 1999-01-01", refused},
		"wrong name":              {ca.ClientConfig(), ca.ServerConfig(ca.Server("elsewhere")), "server-name", refused},
		"unknown authority":       {stranger.ClientConfig(), plain, "to truststore", refused},
		"named, expired":          {named, ca.ServerConfig(ca.Expired().Server()), "expired on 1999-01-01", refused},
		"named, wrong name":       {named, ca.ServerConfig(ca.Server("elsewhere")), "server-name", refused},
		"named, wrong usage":      {named, ca.ServerConfig(ca.Client("localhost")), "cannot be verified", refused},
		"named, other authority":  {named, stranger.ServerConfig(stranger.Server()), "to truststore", refused},
		"no client certificate":   {ca.ClientConfig(), mutual, "set keystore", "set keystore"},
		"the same under TLS 1.2":  {only(ca.ClientConfig(), tls.VersionTLS12), mutual, "set keystore", "set keystore"},
		"stranger's certificate":  {ca.ClientConfig(stranger.Client("app")), mutual, "authority that it trusts", "set keystore"},
		"expired client":          {ca.ClientConfig(ca.Expired().Client("app")), mutual, "renew the one in keystore", "expired on"},
		"no protocol":             {only(ca.ClientConfig(), tls.VersionTLS11), plain, "include-protocols", "include-protocols"},
		"no suite for the server": {only(ca.ClientConfig(), tls.VersionTLS12, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256), plain, "cipher-suites", "cipher-suites"},
	} {
		t.Run(name, func(t *testing.T) {
			o := connect(t, tc.client, tc.server)
			requireExplained(t, o.clientErr, tc.wantClient)
			requireExplained(t, o.serverErr, tc.wantServer)
		})
	}
}

func TestExplainRecognisesPlainText(t *testing.T) {
	near, far := socketPair(t)
	_, err := io.WriteString(far, "HTTP/1.1 400 Bad Request\r\n\r\n")
	require.NoError(t, err)
	requireExplained(t, tls.Client(near, &tls.Config{ServerName: "localhost"}).Handshake(), "does not speak TLS")
}

func TestACertificateThatIsNotValidYetIsWorthRetrying(t *testing.T) {
	early := &x509.Certificate{NotBefore: time.Now().Add(time.Hour)}
	err := &tls.CertificateVerificationError{Err: x509.CertificateInvalidError{Cert: early, Reason: x509.Expired}}
	require.ErrorContains(t, tlsconfig.Explain(err), "not valid yet")
	require.False(t, tlsconfig.Permanent(err))
}

func TestAPeersNamesCannotBreakALogLine(t *testing.T) {
	ca := testcert.NewCA()
	err := connect(t, client(t, props{"server-name": "a"}), ca.ServerConfig(ca.Server("b\nc"))).clientErr
	require.NotContains(t, tlsconfig.Explain(err).Error(), "\n")
}

func TestOtherErrorsPassUnchanged(t *testing.T) {
	for _, err := range []error{nil, io.EOF, os.ErrDeadlineExceeded} {
		require.Equal(t, err, tlsconfig.Explain(err))
		require.False(t, tlsconfig.Permanent(err))
	}
}
