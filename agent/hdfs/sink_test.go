package hdfs

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
	"example.com/millrace/event"
)

type texts = map[string]string

func TestFilesHaveFlumesNames(t *testing.T) {
	for name, tc := range map[string]struct {
		keys         config.Properties
		inUse, final string
	}{
		"by default":       {nil, "FlumeData.00001.tmp", "FlumeData.00001"},
		"affixes":          {texts{"filePrefix": "log-%{b}", "fileSuffix": ".txt", "inUsePrefix": "_", "inUseSuffix": "~"}, "_log-a.00001.txt~", "log-a.00001.txt"},
		"no in-use name":   {texts{"emptyInUseSuffix": "true"}, "FlumeData.00001", "FlumeData.00001"},
		"in-use directory": {texts{"inUsePrefix": "../work/", "path": "done"}, "work/FlumeData.00001.tmp", "done/FlumeData.00001"},
		"codec":            {texts{"fileType": "SequenceFile", "codeC": "bzip2"}, "FlumeData.00001.bz2.tmp", "FlumeData.00001.bz2"},
		"suffix on codec":  {texts{"fileType": "CompressedStream", "codeC": "gzip", "fileSuffix": ".z"}, "FlumeData.00001.z.tmp", "FlumeData.00001.z"},
		"rounded clock": {
			texts{"path": "%Y/%H%M", "useLocalTimeStamp": "true", "timeZone": "Asia/Kathmandu", "round": "true", "roundUnit": "minute", "roundValue": "10"},
			"2000/0540/FlumeData.00001.tmp", "2000/0540/FlumeData.00001",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, tc.keys)
				assert.Empty(t, r.files())
				r.commit("a:one")
				assert.Equal(t, []string{tc.inUse}, r.names())
				require.NoError(t, r.stop())
				assert.Equal(t, []string{tc.final}, r.names())
				assert.NoFileExists(t, r.state+"/"+journalName)
			})
		})
	}
}

func TestAFullFileRollsAtTheNextEvent(t *testing.T) {
	for key, limit := range (texts{"rollCount": "2", "rollSize": "3"}) {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, texts{key: limit})
			r.commit("aa")
			r.commit("bb", "cc", "dd", "ee", "ff")
			assert.Equal(t, texts{"FlumeData.00001": "aa\nbb\n", "FlumeData.00002": "cc\ndd\n", "FlumeData.00003.tmp": "ee\nff\n"}, r.files(), key)
			counts, _ := r.counters.Snapshot()
			assert.Equal(t, map[string]int64{"ConnectionCreatedCount": 3, "ConnectionClosedCount": 2, "ConnectionFailedCount": 0}, counts)
		})
	}
}

func TestTimersCloseFilesWithNoFurtherEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "%{b}", "rollInterval": "10", "idleTimeout": "4"})
		r.commit("idle:1", "busy:1")
		for range 3 {
			time.Sleep(3 * time.Second)
			r.commit("busy:1")
		}
		assert.Equal(t, []string{"busy/FlumeData.00001.tmp", "idle/FlumeData.00001"}, r.names())
		time.Sleep(time.Second)
		assert.Equal(t, []string{"busy/FlumeData.00001", "idle/FlumeData.00001"}, r.names())
		r.commit("busy:1")
		assert.Contains(t, r.names(), "busy/FlumeData.10001.tmp")
	})
}

func TestATimerWaitsForTheOpenTransaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"rollInterval": "1"})
		r.commit("one")
		require.NoError(t, r.writeBatch(t.Context(), lines("two")))
		time.Sleep(time.Minute)
		assert.Equal(t, texts{"FlumeData.00001.tmp": "one\n"}, r.files())
		require.NoError(t, r.Sync(t.Context()))
		assert.Equal(t, texts{"FlumeData.00001": "one\ntwo\n"}, r.files())
	})
}

func TestTheLeastRecentlyUsedFileIsClosedAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"filePrefix": "%{b}", "maxOpenFiles": "2"})
		r.commit("a:1", "b:2", "a:3", "c:4", "b:5")
		files := r.files()
		assert.Equal(t, "1\n3\n", files["a.00001"])
		assert.Equal(t, "4\n", files["c.00001.tmp"])
		require.NoError(t, r.stop())
		files = r.files()
		assert.ElementsMatch(t, []string{"2\n", "5\n"}, []string{files["b.00001"], files["b.00002"]})
	})
}

func TestCompressedEventsAreReadableAtEachCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"fileType": "compressedstream", "codeC": "GzipCodec"})
		r.commit("one")
		r.commit("two")
		assert.Equal(t, "one\ntwo\n", gunzip(t, r.files()["FlumeData.00001.gz.tmp"]))
	})
}

func TestAnEventWithNoUsablePathIsRefusedAndTheOthersAreWritten(t *testing.T) {
	const now = "1709622489000"
	for name, tc := range map[string]struct {
		headers texts
		says    []string
	}{
		"no timestamp":   {nil, []string{"timestamp interceptor with preserveExisting = true"}},
		"bad timestamp":  {texts{"timestamp": "yesterday"}, []string{"yesterday", "milliseconds"}},
		"long directory": {texts{"timestamp": now, "d": strings.Repeat("x", 256)}, []string{"255", "interceptor", keyPath}},
		"long name":      {texts{"timestamp": now, "p": strings.Repeat("x", 240)}, []string{"255", "interceptor", keyFilePrefix}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, texts{"path": "%Y/%{d}", "filePrefix": "f%{p}"})
				good := event.NewText("good", texts{"timestamp": now})
				var bad *refusalError
				require.ErrorAs(t, r.writeBatch(t.Context(), []event.Event{good, event.NewText("bad", tc.headers), good}), &bad)
				assert.Equal(t, 1, bad.index)
				for _, text := range tc.says {
					assert.ErrorContains(t, bad, text)
				}
				require.NoError(t, r.Sync(t.Context()))
				assert.Equal(t, texts{"2024/f.00001.tmp": "good\ngood\n"}, r.files())
			})
		})
	}
}

func TestAHeaderCannotLeaveItsDirectory(t *testing.T) {
	for _, keys := range []texts{{"path": "a/b/%{b}"}, {"path": "a/b", "filePrefix": "%{b}"}} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, keys)
			r.commit("..:1", "../../x:2", "/x:3", "x/../../..:4", `..\..:5`)
			require.Len(t, r.names(), 5)
			for _, name := range r.names() {
				assert.True(t, strings.HasPrefix(name, "a/b/"), name)
			}
		})
	}
}

func TestAChangedSchemaBeginsANewFileAndAnUnfitEventNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"serializer": "org.apache.flume.sink.hdfs.AvroEventSerializer$Builder"})
		var bad *refusalError
		require.ErrorAs(t, r.writeBatch(t.Context(), lines("no schema")), &bad)
		require.NoError(t, r.Sync(t.Context()))
		assert.Empty(t, r.files())

		record := func(schema string) event.Event {
			return event.New([]byte{2}, texts{"flume.avro.schema.literal": schema})
		}
		require.NoError(t, r.writeBatch(t.Context(), []event.Event{record(`"int"`), record(`"int"`), record(`"long"`)}))
		require.NoError(t, r.Sync(t.Context()))
		files := r.files()
		assert.Len(t, files, 2)
		assert.Contains(t, files["FlumeData.00001"], `"int"`)
		assert.Contains(t, files["FlumeData.00002.tmp"], `"long"`)
	})
}

func TestNoFileIsEverReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		theirs := func(name string) {
			require.NoError(t, os.WriteFile(r.dir+"/FlumeData."+bubbleEpoch+name, []byte("theirs"), 0o600))
		}
		theirs("00001")
		theirs("00002.tmp")
		r.commit("ours")
		theirs("00004")
		require.NoError(t, r.stop())
		names := r.names()
		require.Len(t, names, 4)
		assert.Equal(t, texts{names[0]: "ours\n", "FlumeData.00001": "theirs", "FlumeData.00002.tmp": "theirs", "FlumeData.00004": "theirs"}, r.files())
	})
}

func TestFilesAreSyncedConcurrentlyWithinABound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "%{b}", "threadsPoolSize": "3"})
		r.fs.set("write", func(context.Context, string) error {
			time.Sleep(time.Second)
			return nil
		})
		began := time.Now()
		r.commit("a:1", "b:1", "c:1", "d:1", "e:1", "f:1")
		assert.Equal(t, 2*time.Second, time.Since(began))
	})
}

func BenchmarkWrite(b *testing.B) {
	r := newHarness(b, texts{"path": "%Y/%m/%d/%H/%{b}", "rollSize": "64MiB"})
	batch := make([]event.Event, 1000)
	for i := range batch {
		batch[i] = event.New(make([]byte, 200), texts{"timestamp": strconv.Itoa(1709622489000 + i), "b": strconv.Itoa(i % 4)})
	}
	b.ReportAllocs()
	for b.Loop() {
		for range 20 {
			require.NoError(b, r.writeBatch(b.Context(), batch))
		}
		require.NoError(b, r.Sync(b.Context()))
	}
}

func TestRunningOutOfCapacityWithManyBucketsNamesTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "%{b}"})
		r.fs.set("create", func(context.Context, string) error { return errNoDataNodes })
		require.NotContains(t, r.try("a:1").Error(), keyMaxOpenFiles)
		var wide []string
		for _, n := range numbers(0, manyFiles) {
			wide = append(wide, n+":"+n)
		}
		require.ErrorContains(t, r.try(wide...), "100 buckets are in use, so try a lower hdfs.maxOpenFiles")
	})
}
