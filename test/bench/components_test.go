package main

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/plan"
	"example.com/millrace/agent/test/internal/agentproc"
)

// A key that an agent ignored would make its row time the bare flow.
func TestEveryKeyOfEachComponentCaseIsKnown(t *testing.T) {
	for _, table := range flowTables {
		for _, c := range table.cases {
			dir := t.TempDir()
			c.batch = cmp.Or(c.batch, sinkBatch)
			f := &flow{flowCase: c, name: "f", dir: dir, port: "4141", receiver: &receiver{rpcPort: "4142", httpPort: "4143"}}
			path := filepath.Join(dir, "flume.conf")
			require.NoError(t, os.WriteFile(path, []byte(configure([]*flow{f})), 0o600))
			_, problems, err := loader.Load(t.Context(), plan.Options{
				Agent: agentproc.Name, Files: []string{path}, Registry: builtin.Registry(), StateDir: dir, Logger: slog.New(slog.DiscardHandler),
			})
			require.NoError(t, err, c.title)
			for _, problem := range problems {
				assert.Contains(t, problem.String(), "transactionCapacity", c.title)
			}
		}
	}
}

func TestEachFilterKeepsSomeEventsAndDropsOthers(t *testing.T) {
	for _, c := range flowTables[0].cases {
		if c.puts != nil {
			c.batch = sinkBatch
			f := &flow{flowCase: c}
			f.makeBatches()
			assert.InDelta(t, sinkBatch/2, f.batchPuts[0], sinkBatch*0.4, c.title)
		}
	}
}
