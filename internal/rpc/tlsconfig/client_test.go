package tlsconfig

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCommonNameCountsOnlyWhereItIsSafe(t *testing.T) {
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	future := time.Now().Add(time.Hour)
	for name, tc := range map[string]struct {
		root, leaf x509.Certificate
		want       string
	}{
		"no other names":   {leaf: x509.Certificate{NotAfter: future}},
		"other names":      {leaf: x509.Certificate{NotAfter: future, DNSNames: []string{"b.example"}}, want: "not a.example"},
		"expired":          {want: "expired"},
		"name constraints": {x509.Certificate{PermittedDNSDomains: []string{"b.example"}}, x509.Certificate{NotAfter: future}, "Common Name"},
	} {
		t.Run(name, func(t *testing.T) {
			issue := func(template *x509.Certificate) *x509.Certificate {
				c, err := x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, &tc.root, public, key)))
				require.NoError(t, err)
				return c
			}
			tc.root.Subject, tc.root.NotAfter = pkix.Name{CommonName: "root"}, future
			tc.root.IsCA, tc.root.BasicConstraintsValid = true, true
			tc.leaf.Subject = pkix.Name{CommonName: "A.example"}
			err := verifyServer([]*x509.Certificate{issue(&tc.leaf)}, "a.example", newPool([]*x509.Certificate{issue(&tc.root)}))
			if tc.want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, tc.want)
			}
		})
	}
}
