package components

import (
	"cmp"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/plan"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

// A key that an agent ignored would make its row measure the bare flow.
func TestEveryKeyOfEachComponentCaseIsKnown(t *testing.T) {
	defaults := flowTable{}
	for _, c := range defaultCases {
		for _, column := range channelColumns {
			defaults.cases = append(defaults.cases, untuned(c, column.channel))
		}
	}
	for _, table := range append([]flowTable{defaults}, flowTables...) {
		for _, c := range table.cases {
			dir := t.TempDir()
			c.batch = cmp.Or(c.batch, workload.SinkBatch)
			f := &flow{flowCase: c, name: "f", dir: dir, port: "4141", receivers: &receivers{rpcPort: "4142", url: "http://127.0.0.1:4143/"}}
			require.NoError(t, f.makeFiles(t.Context()))
			var file flume.Components
			f.configure(&file)
			path, err := file.Write(dir)
			require.NoError(t, err)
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
			c.batch = workload.SinkBatch
			f := &flow{flowCase: c}
			f.makeBatches()
			assert.InDelta(t, workload.SinkBatch/2, f.batchPuts[0], workload.SinkBatch*0.4, c.title)
		}
	}
}
