// Package recording gives tests the connections in testdata/wire, which were
// recorded between Flume's Java client and agent.
package recording

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/wire"
)

// A Recording is one connection.
type Recording struct {
	Name    string
	Codec   wire.Codec
	Deflate bool
	// Calls has the events of each call. A call of one event is an append.
	Calls [][]event.Event
	// Status is the name of the status in every response.
	Status string
	// Client and Server are the bytes of each side's turns.
	Client, Server [][]byte
}

// All returns every recording.
func All(tb testing.TB) []Recording {
	tb.Helper()
	calls := [][]event.Event{
		{event.NewText("hello flume", map[string]string{"host": "web-1"})},
		{
			{},
			event.NewText("\x00\xff\n\r", map[string]string{"k": ""}),
			event.NewText("日志", map[string]string{"城市": "Zürich"}),
		},
		{{Body: bytes.Repeat([]byte("abcdefghijklmnopqrstuvwxyz"), 770)[:20_000]}},
	}
	all := []Recording{
		{Name: "avro", Codec: avro.Codec{}, Calls: calls, Status: "OK"},
		{Name: "avro-deflate", Codec: avro.Codec{}, Deflate: true, Calls: calls, Status: "OK"},
		{Name: "avro-channel-full", Codec: avro.Codec{}, Calls: calls[:1], Status: "FAILED"},
		{Name: "thrift-compact", Codec: thriftcodec.Compact, Calls: calls, Status: "OK"},
		{Name: "thrift-binary", Codec: thriftcodec.Binary, Calls: calls, Status: "OK"},
		{Name: "thrift-channel-full", Codec: thriftcodec.Compact, Calls: calls[:1], Status: "FAILED"},
	}
	for i := range all {
		all[i].readTurns(tb, filepath.Join(moduleRoot(tb), "testdata", "wire", all[i].Name+".json"))
	}
	return all
}

func (r *Recording) readTurns(tb testing.TB, path string) {
	tb.Helper()
	text, err := os.ReadFile(path)
	require.NoError(tb, err)
	var file struct{ Turns []struct{ From, Hex string } }
	require.NoError(tb, json.Unmarshal(text, &file))
	for _, turn := range file.Turns {
		data, err := hex.DecodeString(turn.Hex)
		require.NoError(tb, err)
		if turn.From == "client" {
			r.Client = append(r.Client, data)
		} else {
			r.Server = append(r.Server, data)
		}
	}
}

// moduleRoot searches upward from the directory of the package under test.
func moduleRoot(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	require.NoError(tb, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		require.NotEqual(tb, dir, filepath.Dir(dir), "no go.mod above the working directory")
		dir = filepath.Dir(dir)
	}
}
