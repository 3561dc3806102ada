//go:build kubernetes

package kubernetes

import (
	"testing"

	"example.com/millrace/agent/test/internal/agentproc"
)

var millrace agentproc.Binary

func TestMain(m *testing.M) {
	agentproc.WithBinary(func(built agentproc.Binary) {
		millrace = built
		m.Run()
	})
}
