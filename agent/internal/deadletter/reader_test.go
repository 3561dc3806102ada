package deadletter

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func fileWith(t *testing.T, bodies ...string) *File {
	t.Helper()
	file := &File{Path: filepath.Join(t.TempDir(), "letters")}
	add(t, file, bodies...)
	return file
}

func add(t *testing.T, file *File, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		require.NoError(t, file.Append("sink k", []Letter{{Event: event.NewText(body, nil)}}, false))
	}
}

func open(t *testing.T, file *File) (*Reader, []Entry) {
	t.Helper()
	r, err := file.Open()
	require.NoError(t, err)
	consumer := r.Consumer("sink k")
	var entries []Entry
	for {
		entry, err := consumer.next()
		if errors.Is(err, io.EOF) {
			return r, entries
		}
		require.NoError(t, err)
		entries = append(entries, entry)
	}
}

func bodiesIn(t *testing.T, path string) (bodies []string) {
	t.Helper()
	r, entries := open(t, &File{Path: path})
	require.NoError(t, r.Close())
	for _, entry := range entries {
		bodies = append(bodies, string(entry.Event.Body))
	}
	return bodies
}

func TestErasedDeadLettersStayGoneAfterACrash(t *testing.T) {
	file := fileWith(t, "a", "b", "c")
	r, entries := open(t, file)
	require.NoError(t, r.Erase(entries[:2]))
	require.NoError(t, r.file.Close())
	assert.Equal(t, []string{"c"}, bodiesIn(t, file.Path))
	assert.Len(t, linesOf(t, file.Path), 1, "the next replay frees their space")
}

func TestDeadLettersThatComeDuringAReplayAreKept(t *testing.T) {
	file := fileWith(t, "a")
	r, entries := open(t, file)
	add(t, file, "b")
	require.NoError(t, errors.Join(r.Erase(entries), r.Close()))
	assert.Equal(t, []string{"b"}, bodiesIn(t, file.Path))
}

func TestALetterInAnothersPlaceIsNotErased(t *testing.T) {
	file := fileWith(t, "a")
	r, entries := open(t, file)
	require.NoError(t, os.Truncate(file.Path, 0))
	add(t, file, "b")
	require.ErrorIs(t, r.Erase(entries), ErrChanged)
	require.NoError(t, r.Close())
	assert.Equal(t, []string{"b"}, bodiesIn(t, file.Path))
}

func TestAFileSavedByAnEditorGivesTheSameDeadLetters(t *testing.T) {
	file := fileWith(t, "a", "b")
	data, err := os.ReadFile(file.Path)
	require.NoError(t, err)
	edited := byteOrderMark + strings.TrimSpace(strings.ReplaceAll(string(data), "\n", " \r\n\r\n"))
	require.NoError(t, os.WriteFile(file.Path, []byte(edited), 0o600))
	assert.Equal(t, []string{"a", "b"}, bodiesIn(t, file.Path))
}

func TestUsageFollowsEveryChange(t *testing.T) {
	file := fileWith(t, "a")
	expect := func(deadLetters int64) {
		t.Helper()
		info, err := os.Stat(file.Path)
		require.NoError(t, err)
		assert.Equal(t, Usage{Events: deadLetters, Bytes: info.Size()}, file.Usage())
	}
	expect(1)
	add(t, file, "b", "c")
	expect(3)
	r, entries := open(t, file)
	require.NoError(t, r.Erase(entries[1:]))
	expect(1)
	require.NoError(t, r.Close())
	expect(1)
	require.NoError(t, os.Remove(file.Path))
	assert.Zero(t, file.Usage())
}

func FuzzAReplayKeepsEveryLineThatItDoesNotErase(f *testing.F) {
	f.Add(`{"body":"a","component":"sink k"}` + "\n{\"bo\n \r\n" + `{"body":"b","component":"sink j"}`)
	f.Fuzz(func(t *testing.T, content string) {
		file := fileWith(t)
		require.NoError(t, os.WriteFile(file.Path, []byte(content), 0o600))
		before := file.Usage().Events
		r, entries := open(t, file)
		require.NoError(t, errors.Join(r.Erase(entries), r.Close()))
		assert.Equal(t, before-int64(len(entries)), (&File{Path: file.Path}).Usage().Events)
	})
}
