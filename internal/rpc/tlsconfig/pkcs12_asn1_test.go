package tlsconfig

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzPFX checks that what was taken apart is put together unchanged.
func FuzzPFX(f *testing.F) {
	for _, name := range []string{"several.p12", "trust-open.p12", "trust-openssl.p12", "cn-only.der"} {
		data, err := os.ReadFile("testdata/" + name)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parts, err := splitPFX(data)
		if err != nil {
			return
		}
		again, err := splitPFX(joinPFX(parts.encrypted, append(parts.certBags, parts.keyBags...), "password"))
		require.NoError(t, err)
		require.Equal(t, parts, again)
	})
}
