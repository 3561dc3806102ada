//go:build soak && linux

package soak

import (
	"flag"
	"log"
	"log/slog"
	"testing"

	"example.com/millrace/agent/test/internal/agentproc"
)

var (
	millrace agentproc.Binary
	quiet    = slog.New(slog.DiscardHandler) // every fault would be logged
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *produceAs != "" {
		if err := produce(); err != nil {
			log.Fatal(err)
		}
		return
	}
	agentproc.WithBinary(func(built agentproc.Binary) {
		millrace = built
		m.Run()
	})
}
