package deadletter

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
)

func linesOf(t *testing.T, path string) [][]byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return slices.Collect(bytes.Lines(data))
}

func TestALetterCanBeSentAgainAndSaysWhyItIsThere(t *testing.T) {
	file := &File{Path: filepath.Join(t.TempDir(), "letters")}
	events := []event.Event{
		event.NewText("two\nlines", map[string]string{"k": "v"}),
		event.New(bytes.Repeat([]byte{0xff}, 10000), map[string]string{"\xfe": ""}),
	}
	for _, e := range events {
		require.NoError(t, file.Append("sink k", []Letter{{Event: e, Reason: "a \"reason\"\n"}}, false))
	}
	lines := linesOf(t, file.Path)
	require.Len(t, lines, 2)
	for i, line := range lines {
		got, err := new(eventjson.Decoder).Decode(line)
		require.NoError(t, err)
		assert.Equal(t, events[i], got)

		var extra struct {
			Component, Reason string
			Time              time.Time
		}
		require.NoError(t, json.Unmarshal(line, &extra))
		assert.Equal(t, []string{"sink k", "a \"reason\"\n"}, []string{extra.Component, extra.Reason})
		assert.NotZero(t, extra.Time)
	}
}

func TestATornLineDoesNotSpoilTheNext(t *testing.T) {
	file := &File{Path: filepath.Join(t.TempDir(), "letters")}
	require.NoError(t, os.WriteFile(file.Path, []byte(`{"headers":{},"bo`), 0o600))
	require.NoError(t, file.Append("sink k", []Letter{{}}, false))
	lines := linesOf(t, file.Path)
	require.Len(t, lines, 2)
	assert.True(t, json.Valid(lines[1]))
}

func TestTheFileMayBeMovedAway(t *testing.T) {
	file := &File{Path: filepath.Join(t.TempDir(), "letters")}
	require.NoError(t, file.Append("sink k", []Letter{{}, {}}, false))
	require.NoError(t, os.Rename(file.Path, file.Path+".old"))
	require.NoError(t, file.Append("sink k", []Letter{{}}, false))
	assert.Len(t, linesOf(t, file.Path+".old"), 2)
	assert.Len(t, linesOf(t, file.Path), 1)
}
