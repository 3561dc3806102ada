package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// spooldirWith returns the keys of a source whose directory holds files, given
// as names and contents, oldest first.
func spooldirWith(t *testing.T, own props, files ...string) props {
	t.Helper()
	all := props{"spoolDir": t.TempDir(), "pollDelay": "5"}
	maps.Copy(all, own)
	for i := 0; i < len(files); i += 2 {
		path, modified := filepath.Join(all["spoolDir"], files[i]), time.Unix(int64(1e9+i), 0)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
		require.NoError(t, os.Chtimes(path, modified, modified))
	}
	return all
}

func spooldirHas(keys props, name string) func() bool {
	return func() bool {
		_, err := os.Stat(filepath.Join(keys["spoolDir"], name))
		return err == nil
	}
}

func TestSpooldirIsHaltedByNeitherAnEmptyFileNorABadByte(t *testing.T) {
	for policy, third := range map[string][]string{
		"":        {"3a", "3\xffb", "3c"},
		"FAIL":    {"3a"},
		"replace": {"3a", "3\ufffdb", "3c"},
		"Ignore":  {"3a", "3b", "3c"},
	} {
		t.Run("policy "+policy, func(t *testing.T) {
			keys := spooldirWith(t, props{"decodeErrorPolicy": policy}, "1", "1\n", "2", "", "3", "3a\n3\xffb\n3c\n", "4", "4\n", "5", "5")
			r := start(t, "spooldir", keys, nil)
			r.await(spooldirHas(keys, "5.COMPLETED"))
			assert.Equal(t, append(append([]string{"1", ""}, third...), "4", "5"), r.bodies())
			assert.True(t, spooldirHas(keys, "2.COMPLETED")())
			assert.Equal(t, policy != "FAIL", spooldirHas(keys, "3.COMPLETED")())
			if policy == "FAIL" {
				r.await(func() bool { return r.figure("FilesSetAside") == 1 })
				assert.EqualValues(t, 1, r.figure(readFailCounter))
			}
		})
	}
}

func TestSpooldirCutsNoCharacterAndResumesInMidLine(t *testing.T) {
	const limit = 1000
	var text strings.Builder
	text.WriteString(strings.Repeat("a", limit-1) + "😀€")
	for i, edge := 0, 4<<10; edge <= 1<<20; i, edge = i+1, edge*2 {
		text.WriteString(strings.Repeat("x", edge-text.Len()-1-i%2) + []string{"€", "😀"}[i%2])
	}
	keys := spooldirWith(t, props{"deserializer.maxLineLength": fmt.Sprint(limit), "batchSize": "1", "decodeErrorPolicy": "FAIL"},
		"log", text.String()+"\n")

	first, err := build(t, "spooldir", keys)
	require.NoError(t, err)
	first.put = func(context.Context, []event.Event) error {
		first.cancel()
		return nil
	}
	first.run().await(func() bool { return len(first.events()) > 0 })
	first.stop()
	require.Equal(t, []string{strings.Repeat("a", limit-1) + "😀"}, first.bodies())

	second := start(t, "spooldir", keys, nil)
	second.await(spooldirHas(keys, "log.COMPLETED"))
	characters := []rune(text.String())
	for i, e := range append(first.events(), second.events()...) {
		size := min(limit, len(characters))
		require.Equal(t, event.NewText(string(characters[:size]), map[string]string{lines.SplitHeader: fmt.Sprint(i + 1)}), e)
		characters = characters[size:]
	}
	assert.Empty(t, characters)
}

// A lateOutput leaves it to the test to acknowledge each batch.
type lateOutput struct {
	*rig
	acks chan component.Ack
}

func (o lateOutput) PutAcked(ctx context.Context, events []event.Event, ack component.Ack) error {
	defer func() { o.acks <- ack }()
	return o.Put(ctx, events)
}

func TestSpooldirResumesAfterAReloadWithItsBatchesInFlight(t *testing.T) {
	keys := spooldirWith(t, nil, "a", "1\n")
	first, err := build(t, "spooldir", keys)
	require.NoError(t, err)
	require.NoError(t, first.source.Open(t.Context()))
	ctx, stop := context.WithCancel(t.Context())
	out, result := lateOutput{first, make(chan component.Ack)}, make(chan error)
	go func() { result <- first.source.Run(ctx, out) }()
	ack := <-out.acks
	stop()
	require.NoError(t, <-result)
	require.NoError(t, first.source.Close(t.Context()))

	keys["settleTime"] = "0"
	require.NoError(t, os.WriteFile(filepath.Join(keys["spoolDir"], "b"), []byte("2\n"), 0o600))
	second, err := build(t, "spooldir", keys)
	require.NoError(t, err)
	second.source.(component.Resumer).ResumeFrom(first.source)
	second.run().await(spooldirHas(keys, "b.COMPLETED"))
	assert.True(t, spooldirHas(keys, "a")())
	ack.Done(nil)
	second.await(spooldirHas(keys, "a.COMPLETED"))
	assert.Equal(t, []string{"2"}, second.bodies())
}

func TestSpooldirHonoursItsKeys(t *testing.T) {
	keys := spooldirWith(t, props{
		"includePattern": `.*\.log`, "ignorePattern": "skip.*", "recursiveDirectorySearch": "true", "consumeOrder": "YOUNGEST",
		"trackingPolicy": "TRACKER_DIR", "trackerDir": "meta", "fileSuffix": ".done", "batchSize": "2",
		"fileHeader": "true", "basenameHeader": "true", "basenameHeaderKey": "name",
		"inputCharset": "ISO-8859-1", "deserializer.outputCharset": "UTF-16BE",
	}, "a.log", "\xe9\n2\n3\n", "sub/b.log", "b\n", "skip.log", "no\n", "skipped/c.log", "no\n", "a.log.1", "no\n")
	r := start(t, "spooldir", keys, nil)
	r.await(spooldirHas(keys, "meta/a.log.done"))
	assert.Empty(t, r.warnings)
	assert.Equal(t, []string{"\x00b", "\x00\xe9", "\x002", "\x003"}, r.bodies())
	assert.Equal(t, []int{1, 2, 1}, r.batchSizes())
	assert.Equal(t, map[string]string{"file": filepath.Join(keys["spoolDir"], "sub", "b.log"), "name": "b.log"}, r.events()[0].Headers.Map())
	assert.EqualValues(t, 3, r.figure("AppendBatchAcceptedCount"))
}

func TestSpooldirTakesFlumesNameForBlobsAndDeletes(t *testing.T) {
	keys := spooldirWith(t, props{
		"deserializer": "org.apache.flume.sink.solr.morphline.BlobDeserializer$Builder", "deletePolicy": "IMMEDIATE",
	}, "a", "1\r\n2\n")
	r := start(t, "spooldir", keys, nil)
	r.await(func() bool { return !spooldirHas(keys, "a")() })
	assert.Equal(t, []string{"1\r\n2\n"}, r.bodies())
	assert.False(t, spooldirHas(keys, "a.COMPLETED")())
}

func TestSpooldirChecksItsKeys(t *testing.T) {
	for key, value := range map[string]string{"spoolDir": "", "fileSuffix": "/done", "deserializer": "com.example.Xml$Builder", "includePattern": "*.log"} {
		_, err := build(t, "spooldir", spooldirWith(t, props{key: value}))
		fault, ok := errors.AsType[*config.ConfigError](err)
		require.True(t, ok, key)
		assert.Equal(t, key, fault.Key)
	}
	for _, key := range []string{"maxBackoff", "bufferMaxLines", "bufferMaxLineLength", "deserializer.maxBlobLength"} {
		r, err := build(t, "spooldir", spooldirWith(t, props{key: "10"}))
		require.NoError(t, err)
		assert.Equal(t, []string{key}, r.warned())
	}
}
