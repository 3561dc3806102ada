package tlsconfig_test

import (
	"bytes"
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
)

const password = "changeit"

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func tempFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "store")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestKeystoresPresentTheirWholeChain(t *testing.T) {
	trusting := client(t, props{"truststore": "testdata/root.pem", "server-name": "localhost"})
	for _, p := range []props{
		{"keystore": "testdata/chain.jks", "keystore-password": password},
		{"keystore": "testdata/chain.jks", "keystore-password": password, "keystore-type": "pkcs12"},
		{"keystore": "testdata/chain.jks", "key-password": password},
		{"keystore": "testdata/chain.p12", "keystore-password": password, "keystore-type": "JKS"},
		{"keystore": "testdata/chain-java8.p12", "keystore-password": password},
		{"keystore": "testdata/chain-openssl.p12", "keystore-password": password},
		{"keystore": "testdata/several.p12", "keystore-password": password},
		{"keystore": "testdata/chain.pem", "keystore-key": "testdata/key-ec.pem"},
		{"keystore": "testdata/chain.pem", "keystore-key": "testdata/key-encrypted.pem", "key-password": password},
		{"keystore": "testdata/chain.pem", "keystore-key": "testdata/key-ec-encrypted.pem", "keystore-password": password},
	} {
		t.Run(filepath.Base(p["keystore"]), func(t *testing.T) {
			var names []string
			for _, c := range mustConnect(t, trusting, server(t, p)).PeerCertificates {
				names = append(names, c.Subject.CommonName)
			}
			require.Equal(t, []string{"agent", "middle", "root"}, names)
		})
	}
}

func TestServerChoosesAmongSeveralKeysByName(t *testing.T) {
	srv := server(t, props{"keystore": "testdata/several.p12", "keystore-password": password})
	require.Len(t, srv.Certificates, 2, "the expired one is left out")
	state := mustConnect(t, client(t, props{"trust-all-certs": "true", "server-name": "other.example"}), srv)
	require.Equal(t, "other", state.PeerCertificates[0].Subject.CommonName)
}

func TestTruststoresAsToolsWriteThem(t *testing.T) {
	srv := server(t, props{"keystore": "testdata/chain.jks", "keystore-password": password})
	for _, tc := range []struct{ file, password string }{
		{"trust.jks", password},
		{"trust.jks", ""},
		{"trust-pkcs12.jks", password},
		{"trust-open.p12", ""},
		{"trust-open.p12", password},
		{"trust-openssl.p12", password},
		{"trust-openssl-empty.p12", ""},
		{"trust-openssl-plain.p12", ""},
		{"chain.jks", ""},
		{"several.p12", password},
		{"root.pem", ""},
	} {
		t.Run(tc.file, func(t *testing.T) {
			mustConnect(t, client(t, props{"truststore": "testdata/" + tc.file, "truststore-password": tc.password}), srv)
		})
	}
}

func TestAnAuthorityWithANegativeSerialNumberIsTrusted(t *testing.T) {
	srv := server(t, props{"keystore": "testdata/negative-leaf.pem", "keystore-key": "testdata/key-ec.pem"})
	for _, file := range []string{"negative-trust.jks", "negative-root.pem"} {
		mustConnect(t, client(t, props{"truststore": "testdata/" + file}), srv)
	}
}

func TestOneUnreadableCertificateDoesNotSpoilATruststore(t *testing.T) {
	log, logged := newLog()
	_, err := settings(t, props{"truststore": "testdata/negative-trust.jks"}).Client(log)
	require.NoError(t, err)
	require.Contains(t, logged.String(), "brainpool")
}

func TestPEMAsEditorsSaveIt(t *testing.T) {
	text := string(readFile(t, "testdata/key-ec.pem")) + string(readFile(t, "testdata/root.pem")) + string(readFile(t, "testdata/chain.pem"))
	trusting := client(t, props{"truststore": "testdata/root.pem"})
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"  " + strings.ReplaceAll(text, "\n", " \n\n  "),
		"01 notes\n" + strings.TrimSpace(text),
	} {
		mustConnect(t, trusting, server(t, props{"keystore": tempFile(t, []byte(saved))}))
	}
}

func TestSelfSignedCertificateInTheTruststoreIsTrustedBothWays(t *testing.T) {
	both := props{
		"keystore": "testdata/keypass.jks", "keystore-password": password, "key-password": "other-secret",
		"truststore": "testdata/keypass.jks",
	}
	mustConnect(t, client(t, both), server(t, both))
}

func TestKeytoolsDefaultCertificateNeedsServerName(t *testing.T) {
	srv := server(t, props{"keystore": "testdata/cn-only.jks", "keystore-password": password})
	with := func(truststore, name string) *tls.Config {
		return client(t, props{"truststore": "testdata/" + truststore, "server-name": name})
	}
	mustConnect(t, with("cn-only-trust.jks", "collector"), srv)
	requireExplained(t, connect(t, with("cn-only-trust.jks", ""), srv).clientErr, `only a Common Name, "collector"`)
	requireExplained(t, connect(t, with("cn-only-trust.jks", "other"), srv).clientErr, "SAN=dns:other")
	requireExplained(t, connect(t, with("trust.jks", "collector"), srv).clientErr, "unknown authority")
}

func TestABadStoreNamesTheKeyAndTheCause(t *testing.T) {
	const wrong = "hunter2"
	half := func(name string) string {
		data := readFile(t, "testdata/"+name)
		return tempFile(t, data[:len(data)/2])
	}
	ca := testcert.NewCA()
	expired := keystore(t, t.TempDir(), ca.Expired().Server(), testcert.PEM)
	otherKey := keystore(t, t.TempDir(), ca.Server(), testcert.PEM)
	for _, tc := range []struct {
		props     props
		key, want string
	}{
		{props{"truststore": "testdata/missing"}, "truststore", "want a readable file"},
		{props{"truststore": "testdata"}, "truststore", "not a regular file"},
		{props{"truststore": tempFile(t, bytes.Repeat([]byte{'a'}, 16<<20+1))}, "truststore", "16 MiB limit"},
		{props{"truststore": tempFile(t, nil)}, "truststore", "empty"},
		{props{"truststore": tempFile(t, []byte("hello"))}, "truststore", "not a JKS, PKCS12 or PEM"},
		{props{"truststore": tempFile(t, []byte("\xce\xce\xce\xce"))}, "truststore", "JCEKS"},
		{props{"truststore": "testdata/cn-only.der"}, "truststore", "certificate in DER"},
		{props{"truststore": "testdata/key-ec.pem"}, "truststore", "no certificate"},
		{props{"truststore": half("chain.pem")}, "truststore", "cut off"},
		{props{"truststore": half("chain.p12")}, "truststore", "cut off"},
		{props{"truststore": half("chain.jks")}, "truststore", "damaged"},
		{props{"truststore": "testdata/trust.jks", "truststore-password": wrong}, "truststore-password", "wrong password"},
		{props{"truststore": "testdata/trust-pkcs12.jks", "truststore-password": wrong}, "truststore-password", "wrong password"},
		{props{"truststore": "testdata/trust-openssl-plain.p12", "truststore-password": wrong}, "truststore-password", "wrong password"},
		{props{"truststore": "testdata/trust-pkcs12.jks"}, "truststore-password", "not set"},
		{props{"keystore": "testdata/chain.jks", "keystore-password": wrong}, "keystore-password", "wrong password"},
		{props{"keystore": "testdata/chain.p12", "keystore-password": wrong}, "keystore-password", "wrong password"},
		{props{"keystore": "testdata/chain.jks"}, "keystore-password", "not set"},
		{props{"keystore": "testdata/keypass.jks", "keystore-password": password}, "key-password", "not set"},
		{props{"keystore": "testdata/chain.jks", "key-password": wrong}, "key-password", "wrong password"},
		{props{"keystore": "testdata/chain.p12", "keystore-password": password, "key-password": wrong}, "key-password", "wrong password"},
		{props{"keystore": "testdata/chain.pem", "keystore-key": "testdata/key-encrypted.pem", "key-password": wrong}, "key-password", "wrong password"},
		{props{"keystore": "testdata/chain.pem", "keystore-key": "testdata/key-ec-encrypted.pem", "key-password": wrong}, "key-password", "wrong password"},
		{props{"keystore": "testdata/trust.jks", "keystore-password": password}, "keystore", "no private key"},
		{props{"keystore": "testdata/trust-pkcs12.jks", "keystore-password": password}, "keystore", "no private key"},
		{props{"keystore": "testdata/chain.pem"}, "keystore", "keystore-key"},
		{props{"keystore": "testdata/key-ec.pem"}, "keystore", "no certificate"},
		{props{"keystore": "testdata/chain.pem", "keystore-key": "testdata/root.pem"}, "keystore-key", "no private key"},
		{props{"keystore": "testdata/chain.pem", "keystore-key": otherKey}, "keystore", "does not match any of the certificates"},
		{props{"keystore": "testdata/dsa.p12", "keystore-password": password}, "keystore", "DSA"},
		{props{"keystore": expired}, "keystore", "expired on 1999-01-01"},
	} {
		t.Run(tc.key+" "+tc.want, func(t *testing.T) {
			_, err := settings(t, tc.props).Client(quiet)
			requireFault(t, err, tc.key, tc.want)
			require.NotContains(t, err.Error(), wrong)
			require.NotContains(t, err.Error(), password)
		})
	}
}
