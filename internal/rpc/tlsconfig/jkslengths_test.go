package tlsconfig

import (
	"bytes"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// readJKS gives no store password, so that the digest hides no damage.
func readJKS(data []byte) {
	if st, err := openJKS(data, ""); err == nil {
		_, _ = st.keys("password")
	}
}

func TestADamagedJKSFileCostsLittleMemory(t *testing.T) {
	whole, err := os.ReadFile("testdata/chain.jks")
	require.NoError(t, err)
	require.True(t, jksLengthsFit(whole))
	var before, after runtime.MemStats
	for i := range whole {
		damaged := bytes.Clone(whole)
		damaged[i] = 0x7f
		runtime.ReadMemStats(&before)
		readJKS(damaged)
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20), "byte %d", i)
	}
}

func FuzzJKS(f *testing.F) {
	for _, name := range []string{"chain.jks", "trust.jks"} {
		data, err := os.ReadFile("testdata/" + name)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(_ *testing.T, data []byte) { readJKS(data) })
}
