package console_test

import (
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/console"
)

func TestEscapeLeavesNothingThatATerminalActsOn(t *testing.T) {
	require.Equal(t, "é\t😀 \ufffd "+`\x1b[2J\r\n\x00\x7f\x9b\u009b\u202e\xff`,
		console.Escape("é\t😀 \ufffd \x1b[2J\r\n\x00\x7f\x9b\u009b\u202e\xff"))
}

func TestALogRecordIsOneReadableLineWithItsDateAndZone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := slog.New(console.New(&out).Handler(slog.LevelInfo))
		log.Debug("hidden")
		log.Warn("rpcclient: host is down", "error", errors.New("refused\nforged"), "host", "a:1")
		log.With("a", 1).WithGroup("g").Info("back", "b", 2)
		now := time.Now().Format("2006-01-02T15:04:05.000Z07:00")
		require.Equal(t, now+` warning: host is down (host a:1): refused\nforged`+"\n"+now+" back (a 1, g.b 2)\n", out.String())
	})
}

func TestJSONSpellsValuesAsTheTextFormatDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		c := console.New(&out)
		c.UseJSON()
		log := slog.New(c.Handler(slog.LevelWarn)).With("sink", "k1")
		log.Info("hidden")
		log.Warn("rpcclient: down", "error", errors.New("a\nb"), "after", time.Second, "peer", &net.TCPAddr{IP: net.IPv6loopback, Port: 1}, "n", 2)
		start := `{"time":"` + time.Now().Format(time.RFC3339Nano)
		require.Equal(t, start+`","level":"WARN","msg":"down","sink":"k1","error":"a\nb","after":"1s","peer":"[::1]:1","n":2}`+"\n", out.String())
	})
}

func TestNoBarUnlessOnATerminal(t *testing.T) {
	var out strings.Builder
	console.New(&out).ShowBytes("sending", func() (int64, int64) { return 5, 10 })()
	require.Empty(t, out.String())
}
