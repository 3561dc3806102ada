package testcert_test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
)

func TestCertificatesHoldOnBothClocks(t *testing.T) {
	check := func(t *testing.T) { //nolint:thelper // a test body, run twice
		ca := testcert.NewCA()
		verify := func(id testcert.Identity, host string) error {
			_, err := id.Leaf.Verify(x509.VerifyOptions{Roots: ca.Pool(), DNSName: host})
			return err
		}
		require.NoError(t, verify(ca.Server(), "127.0.0.1"))
		require.NoError(t, verify(ca.Server("a.example"), "a.example"))
		require.ErrorContains(t, verify(ca.Server("a.example"), "localhost"), "not localhost")
		require.ErrorContains(t, verify(ca.Expired().Server(), ""), "expired")
		require.ErrorContains(t, verify(ca.Client("app"), ""), "key usage")
		require.ErrorContains(t, verify(testcert.NewCA().Server(), ""), "unknown authority")
	}
	check(t)
	synctest.Test(t, check)
}

func TestClientAndServerKeystoresShareADirectory(t *testing.T) {
	ca, dir := testcert.NewCA(), t.TempDir()
	written := make(map[string]testcert.Identity)
	for _, id := range []testcert.Identity{ca.Server(), ca.Client("app")} {
		path, err := id.WriteKeystore(dir, testcert.PEM)
		require.NoError(t, err)
		written[path] = id
	}
	require.Len(t, written, 2)
	for path, id := range written {
		loaded, err := tls.LoadX509KeyPair(path, path)
		require.NoError(t, err)
		require.Equal(t, id.Certificate.Certificate, loaded.Certificate)
	}
}
