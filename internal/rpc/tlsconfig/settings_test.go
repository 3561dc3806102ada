package tlsconfig_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
)

func TestOffGivesNoConfiguration(t *testing.T) {
	s := settings(t, props{"ssl": "false", "trust-all-certs": "false", "truststore-type": "jks"})
	current, err := s.Client(nil)
	require.NoError(t, err)
	require.Nil(t, current)
	cfg, err := s.Server(nil)
	require.NoError(t, err)
	require.Nil(t, cfg)
}

func TestAKeyThatWouldDoNothingIsRefused(t *testing.T) {
	for key, want := range map[string]string{
		"truststore": "ssl = true", "keystore": "ssl = true", "server-name": "ssl = true", "trust-all-certs": "ssl = true",
		"include-protocols": "ssl = true", "exclude-protocols": "ssl = true",
		"include-cipher-suites": "ssl = true", "exclude-cipher-suites": "ssl = true",
		"truststore-password": "a truststore",
		"keystore-password":   "a keystore", "key-password": "a keystore", "keystore-key": "a keystore",
	} {
		s := settings(t, props{"ssl": "false", key: "true"})
		_, err := s.Client(quiet)
		requireFault(t, err, key, "want "+want)
		_, err = s.Server(quiet)
		requireFault(t, err, key, "want "+want)
	}
}

func TestServerNeedsAKeystoreAndNoClientKeys(t *testing.T) {
	_, err := settings(t, nil).Server(quiet)
	requireFault(t, err, "keystore", "not set")
	for _, key := range []string{"server-name", "trust-all-certs"} {
		_, err = settings(t, props{"keystore": "testdata/chain.p12", key: "true"}).Server(quiet)
		requireFault(t, err, key, "only to a client")
	}
}

func TestMutualTLSInEachFormat(t *testing.T) {
	ca := testcert.NewCA()
	for _, format := range []testcert.Format{testcert.PEM, testcert.PKCS12, testcert.JKS} {
		dir := t.TempDir()
		side := func(id testcert.Identity) props {
			return props{
				"keystore": keystore(t, dir, id, format), "keystore-password": testcert.Password,
				"truststore": truststore(t, dir, ca, format), "truststore-password": testcert.Password,
			}
		}
		srv := server(t, side(ca.Server()))
		mustConnect(t, client(t, side(ca.Client("app"))), srv)
		require.Error(t, connect(t, ca.ClientConfig(), srv).serverErr, "no client certificate")
	}
}

func TestTrustAllCertsAcceptsAnyServerAndWarns(t *testing.T) {
	log, logged := newLog()
	current, err := settings(t, props{"trust-all-certs": "true"}).Client(log)
	require.NoError(t, err)
	ca := testcert.NewCA()
	mustConnect(t, current(), ca.ServerConfig(ca.Expired().Server("elsewhere")))
	require.Contains(t, logged.String(), "key=trust-all-certs")
}
