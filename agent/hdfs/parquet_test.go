package hdfs

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

func TestAParquetFileIsCommittedWhenItIsFinished(t *testing.T) {
	for codec, want := range (texts{"snappy": "SNAPPY", "zstd": "ZSTD", "gzip": "GZIP"}) {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, texts{"fileType": "parquet", "codeC": codec, "parquet.columns": "n:long"})
			batch := component.NewBatch([]event.Event{event.NewText(`{"n":1}`, nil), event.NewText(`{"n":"two"}`, nil)}, nil)
			require.NoError(t, r.Write(t.Context(), batch))
			require.False(t, outcome(batch).Finished)
			require.Empty(t, r.files())

			require.NoError(t, r.Sync(t.Context()))
			require.True(t, outcome(batch).Finished)
			require.Len(t, outcome(batch).Refusals, 1)
			content := r.files()["FlumeData.00001.parquet"]
			file, err := parquet.OpenFile(strings.NewReader(content), int64(len(content)))
			require.NoError(t, err)
			require.EqualValues(t, 1, file.NumRows())
			require.Equal(t, want, file.Metadata().RowGroups[0].Columns[0].MetaData.Codec.String())
			staged, _ := os.ReadDir(filepath.Join(r.state, "staging"))
			require.Empty(t, staged)
		})
	}
}

func TestOpenParquetFilesNeedLittleMemory(t *testing.T) {
	const buckets, maxBytesEach = 5000, 4 << 10
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := newHarness(t, texts{"fileType": "Parquet", "path": "%{b}"})
	before := heap()
	for b := range buckets {
		r.deferred(strconv.Itoa(b) + ":event")
	}
	require.Less(t, heap()-before, int64(buckets*maxBytesEach))
}
