package source

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func taildirProps(dir string, own props) props {
	all := props{"filegroups": "g", "filegroups.g": dir + `/.*\.log`, "positionFile": filepath.Join(dir, "positions.json")}
	maps.Copy(all, own)
	return all
}

func taildirWith(t *testing.T, text string, own props, put putFunc) (r *rig, path string) {
	t.Helper()
	dir := t.TempDir()
	path = filepath.Join(dir, "a.log")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return start(t, "taildir", taildirProps(dir, own), put), path
}

func TestTaildirAddsFlumesHeaders(t *testing.T) {
	r, path := taildirWith(t, "one\r\n\nthree\n", props{
		"headers.g.app.name": "shop", "fileHeader": "true", "fileHeaderKey": "from", "byteOffsetHeader": "true", "batchSize": "2",
	}, nil)
	r.await(func() bool { return r.figure("AppendBatchAcceptedCount") == 2 })
	assert.Equal(t, []string{"one", "", "three"}, r.bodies())
	assert.Equal(t, []int{2, 1}, r.batchSizes())
	events := r.events()
	events[0].Headers.Set("added", "by an interceptor")
	assert.Equal(t, event.Headers{{Key: "byteoffset", Value: "5"}, {Key: "app.name", Value: "shop"}, {Key: "from", Value: path}}, events[1].Headers)
}

func TestTaildirMarksAndCountsASplitLine(t *testing.T) {
	r, _ := taildirWith(t, "a\n"+strings.Repeat("x", lines.MaxSize+1)+"\nb\n", nil, nil)
	r.await(func() bool { return len(r.events()) == 4 })
	var pieces []string
	for _, e := range r.events() {
		piece, _ := e.Headers.Get(lines.SplitHeader)
		pieces = append(pieces, piece)
	}
	assert.Equal(t, []string{"", "1", "2", ""}, pieces)
	assert.EqualValues(t, 1, r.figure("LineSplitCount"))
}

func TestTaildirJoinsAStackTrace(t *testing.T) {
	r, _ := taildirWith(t, "boom\n\tat a\nnext\n", props{
		"multiline.pattern": `^\s`, "multiline.match": "continuation", "multiline.timeout": "1",
	}, nil)
	r.await(func() bool { return len(r.events()) == 2 })
	assert.Equal(t, []string{"boom\n\tat a", "next"}, r.bodies())
}

func TestTaildirStoppedByAFullChannelSendsTheLinesLater(t *testing.T) {
	t.Parallel()
	full := newStall()
	r, _ := taildirWith(t, "one\n", nil, full.put)
	<-full.entered
	r.stop()
	r.put = nil
	r.run().await(func() bool { return len(r.events()) > 0 })
	assert.Equal(t, []string{"one"}, r.bodies())
}

func TestTaildirNamesTheKeyAtFault(t *testing.T) {
	dir := t.TempDir()
	for key, own := range map[string]props{
		"filegroups":        {"filegroups": "other"},
		"filegroups.g":      {"filegroups.g": dir + "/*.log"},
		"filegroups.h":      {"filegroups": "h", "filegroups.h": dir + "/"},
		"multiline.pattern": {"multiline.pattern": "("},
	} {
		_, err := build(t, "taildir", taildirProps(dir, own))
		fault, ok := errors.AsType[*config.ConfigError](err)
		require.True(t, ok, "%v: %v", own, err)
		assert.Equal(t, key, fault.Key)
	}

	r, err := build(t, "taildir", taildirProps(dir, props{
		"filegroups": "g unset absent", "filegroups.absent": dir + "/absent/*/a.log", "filegroups.unlisted": "/a",
		"headers.x.y": "z", "cachePatternMatching": "false", "backoffSleepIncrement": "1", "maxBatchCount": "-1",
	}))
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{
		"filegroups.unset", "filegroups.absent", "filegroups.unlisted", "headers.x.y", "cachePatternMatching", "backoffSleepIncrement",
	}, r.warned())
}

func TestTaildirTranslatesAShellPattern(t *testing.T) {
	dir := t.TempDir()
	_, err := build(t, "taildir", taildirProps(dir, props{"filegroups.g": dir + "/*.log"}))
	require.ErrorContains(t, err, ".*[.]log")
}

// neverSafe is an output that takes events, but acknowledges none.
type neverSafe struct{ *rig }

func (o neverSafe) PutAcked(ctx context.Context, events []event.Event, _ component.Ack) error {
	return o.Put(ctx, events)
}

func TestTaildirRepeatsUnsafeLinesInANewProcessButNotAfterAReload(t *testing.T) {
	dir := t.TempDir()
	var previous component.Source
	readUpTo := func(line string, resume bool) []string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, line+".log"), []byte(line+"\n"), 0o600))
		r, err := build(t, "taildir", taildirProps(dir, nil))
		require.NoError(t, err)
		if resume {
			r.source.(component.Resumer).ResumeFrom(previous)
		}
		previous = r.source
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r.put = func(_ context.Context, events []event.Event) error {
			if string(events[0].Body) == line {
				cancel()
			}
			return nil
		}
		require.NoError(t, r.source.Open(ctx))
		require.NoError(t, r.source.Run(ctx, neverSafe{r}))
		require.NoError(t, r.source.Close(t.Context()))
		return r.bodies()
	}
	assert.Equal(t, []string{"a"}, readUpTo("a", false))
	assert.Equal(t, []string{"b"}, readUpTo("b", true))
	assert.Equal(t, []string{"a", "b", "c"}, readUpTo("c", false))
}

func TestTaildirProbesEveryDirectoryOfAWildcard(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a", "b"} {
		require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name, "x.log"), nil, 0o600))
	}
	r, err := build(t, "taildir", taildirProps(dir, props{"filegroups.g": dir + "/*/x.log"}))
	require.NoError(t, err)
	assert.Empty(t, r.warned())
	assert.Contains(t, r.source.(*taildir).Probe(t.Context())[0].Target, "(files: 2)")
}
