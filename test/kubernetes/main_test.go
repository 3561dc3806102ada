//go:build kubernetes

package kubernetes

import (
	"context"
	"log"
	"os"
	"testing"

	"example.com/millrace/agent/test/internal/agentproc"
)

var millrace agentproc.Binary

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "millrace")
	if err == nil {
		millrace, err = agentproc.Build(context.Background(), dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(dir); err != nil {
		log.Print(err)
	}
}
