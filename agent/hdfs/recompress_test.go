package hdfs

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

var gzipKeys = texts{"fileType": "CompressedStream", "codeC": "gzip"}

// commitOneByOne returns the text of the events, and the size of their open file.
func (r *harness) commitOneByOne() (text string, size int) {
	for i := range 60 {
		line := fmt.Sprintf("GET /items/%d HTTP/1.1 200 from a browser with a rather long name", i)
		r.commit(line)
		text += line + "\n"
	}
	return text, len(r.files()["FlumeData.00001.gz.tmp"])
}

func (r *harness) onlyContent() string {
	r.t.Helper()
	require.Equal(r.t, []string{"FlumeData.00001.gz"}, r.names())
	return r.contents()[0]
}

func TestAFileOfSmallCommitsIsRecompressed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, gzipKeys)
		text, size := r.commitOneByOne()
		require.NoError(t, r.stop())
		require.Equal(t, text, gunzip(t, r.onlyContent()))
		require.Less(t, len(r.onlyContent()), size/10)
	})
}

func TestGzipIsWithinTwiceOneStreamAtAnyRate(t *testing.T) {
	for _, perCommit := range []int{1, 25, 400, 1000} { // the last two are on either side of smallCommitBytes
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, gzipKeys)
			var oneStream bytes.Buffer
			packer := gzip.NewWriter(&oneStream)
			for commit := range max(3, 200/perCommit) {
				batch := make([]string, perCommit)
				for i := range batch {
					n := commit*perCommit + i
					batch[i] = fmt.Sprintf("10.0.%d.%d GET /items/%d HTTP/1.1 200 from a browser with a long name", n%7, n%251, n*n%9973)
					fmt.Fprintln(packer, batch[i])
				}
				r.commit(batch...)
			}
			require.NoError(t, packer.Close())
			require.NoError(t, r.stop())
			require.Less(t, len(r.onlyContent()), 2*oneStream.Len(), perCommit)
		})
	}
}

func TestAFileOfLargeCommitsIsWrittenOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, gzipKeys)
		for range 2 {
			r.commit(strings.Join(numbers(0, smallCommitBytes), " "))
		}
		require.NoError(t, r.stop())
		require.Equal(t, 1, r.fs.count("create"))
	})
}

func TestAFileKeepsItsEventsIfRecompressingFails(t *testing.T) {
	for _, method := range []string{"create", "write", "close", "rename"} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, gzipKeys)
			text, size := r.commitOneByOne()
			r.fs.set(method, func(_ context.Context, path string) error {
				if strings.Contains(path, "FlumeData") {
					return nil
				}
				return errFault
			})
			require.NoError(t, r.stop())
			require.Equal(t, text, gunzip(t, r.onlyContent()), method)
			require.Len(t, r.onlyContent(), size)
			require.Empty(t, r.losses())
		})
	}
}

func TestACrashWhileRecompressingLeavesOneCompleteFile(t *testing.T) {
	for _, stuckFile := range []string{"/_", "/FlumeData"} { // before and after the smaller file replaces the other
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, texts{"fileType": "CompressedStream", "codeC": "gzip", "idleTimeout": "1"})
			text, _ := r.commitOneByOne()
			r.fs.set("rename", func(ctx context.Context, path string) error {
				if strings.HasPrefix(path, r.dir+stuckFile) {
					return hang(ctx, path)
				}
				return nil
			})
			time.Sleep(2 * time.Second)
			r.crash()
			r.start(gzipKeys)
			require.Equal(t, text, gunzip(t, r.onlyContent()))
			require.Empty(t, r.losses())
		})
	}
}

func TestASlowRecompressionDoesNotKeepAFileInUseAtAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, gzipKeys)
		_, size := r.commitOneByOne()
		r.fs.set("create", func(context.Context, string) error {
			time.Sleep(stopTime / 2)
			return nil
		})
		require.NoError(t, r.stop())
		require.Len(t, r.onlyContent(), size)
	})
}
