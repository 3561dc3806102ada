package tlsconfig_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
)

const (
	suites13 = "TLS_AES_128_GCM_SHA256 TLS_AES_256_GCM_SHA384 TLS_CHACHA20_POLY1305_SHA256"
	suite12  = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
)

func TestProtocolsAndSuitesAllowNoMoreThanWasAsked(t *testing.T) {
	const v10, v12, v13 = tls.VersionTLS10, tls.VersionTLS12, tls.VersionTLS13
	for _, tc := range []struct {
		props    props
		min, max uint16
		warning  string
	}{
		{props{}, v12, v13, ""},
		{props{"exclude-protocols": "SSLv2Hello SSLv3"}, v12, v13, ""},
		{props{"exclude-protocols": "tlsv1.3"}, v12, v12, ""},
		{props{"include-protocols": "TLSv1.3, SSLv3"}, v13, v13, "ignoring the SSL versions"},
		{props{"include-protocols": "TLSv1 TLSv1.1 TLSv1.2"}, v10, v12, "key=include-protocols"},
		{props{"include-protocols": "TLSv1 TLSv1.2"}, v12, v12, "gap"},
		{props{"include-cipher-suites": suites13}, v13, v13, ""},
		{props{"include-cipher-suites": suites13 + " " + suite12}, v12, v13, ""},
		{props{"include-cipher-suites": "TLS_AES_256_GCM_SHA384 " + suite12}, v12, v12, "TLS 1.3 is off"},
		{props{"exclude-cipher-suites": "TLS_AES_128_GCM_SHA256"}, v12, v12, "TLS 1.3 is off"},
		{props{"include-cipher-suites": "SSL_RSA_WITH_3DES_EDE_CBC_SHA"}, v12, v12, "key=include-cipher-suites"},
		{props{"exclude-cipher-suites": "TLS_DHE_RSA_WITH_AES_128_CBC_SHA"}, v12, v13, "misspelt or not supported"},
	} {
		log, logged := newLog()
		current, err := settings(t, tc.props).Client(log)
		require.NoError(t, err)
		cfg := current()
		require.Equal(t, []uint16{tc.min, tc.max}, []uint16{cfg.MinVersion, cfg.MaxVersion}, tc.props)
		require.Contains(t, logged.String(), tc.warning)
		require.Equal(t, tc.warning == "", logged.Len() == 0, logged)
	}
}

func TestOnlyAnAllowedSuiteIsNegotiated(t *testing.T) {
	ca := testcert.NewCA()
	path := keystore(t, t.TempDir(), ca.Server(), testcert.PEM)
	state := mustConnect(t, ca.ClientConfig(), server(t, props{"keystore": path, "include-cipher-suites": suite12}))
	require.Equal(t, suite12, tls.CipherSuiteName(state.CipherSuite))

	picky := client(t, props{"trust-all-certs": "true", "include-cipher-suites": suite12})
	require.Error(t, connect(t, picky, server(t, props{"keystore": path, "exclude-cipher-suites": suite12})).serverErr)
}

func TestAPolicyThatCannotBeKeptIsRefused(t *testing.T) {
	for _, tc := range []struct {
		props     props
		key, want string
	}{
		{props{"exclude-protocols": "TLS1.2"}, "exclude-protocols", "want TLSv1.3"},
		{props{"include-protocols": "SSLv3"}, "include-protocols", "no protocol"},
		{props{"exclude-protocols": "TLSv1.2 TLSv1.3"}, "exclude-protocols", "no protocol"},
		{props{"exclude-cipher-suites": "AES128-SHA"}, "exclude-cipher-suites", "Java's names"},
		{props{"exclude-cipher-suites": "TLS_.*_CBC_.*"}, "exclude-cipher-suites", "Java's names"},
		{props{"include-cipher-suites": "TLS_AES_256_GCM_SHA384"}, "include-cipher-suites", "without TLS_AES_128_GCM_SHA256"},
		{props{"include-cipher-suites": suite12, "include-protocols": "TLSv1.3"}, "include-cipher-suites", "no suite"},
		{props{"include-cipher-suites": suite12, "exclude-cipher-suites": suite12}, "exclude-cipher-suites", "with include-cipher-suites"},
	} {
		_, err := settings(t, tc.props).Client(quiet)
		requireFault(t, err, tc.key, tc.want)
	}
}
