package sink

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestNullLogsProgressWithoutFlooding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "null").open("logEveryNEvents=3", "batchSize=2")
		require.Equal(t, 2, r.BatchSize())
		require.NoError(t, r.write("a", "b"))
		require.Empty(t, r.log.String())
		for range 1000 {
			require.NoError(t, r.write("a", "b"))
		}
		time.Sleep(progressInterval)
		require.NoError(t, r.write("a", "b"))
		require.Equal(t, 2, strings.Count(r.log.String(), "\n"))
		require.Regexp(t, `(?s)total=4\n.*total=2004\n`, r.log.String())
	})
}
