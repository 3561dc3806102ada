//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"os"
	"testing"

	"example.com/millrace/agent/test/internal/agentproc"
)

var (
	millrace agentproc.Binary
	quiet    = slog.New(slog.DiscardHandler) // every fault would be logged
)

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	if *produceAs != "" {
		err = produce()
	} else {
		err = buildAndRun(m)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "millrace")
	if err != nil {
		return err
	}
	if millrace, err = agentproc.Build(context.Background(), dir); err == nil {
		m.Run()
	}
	return errors.Join(err, os.RemoveAll(dir))
}
