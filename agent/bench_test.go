package agent_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// BenchmarkFlow moves batches of 100 events through memory channels to null sinks.
func BenchmarkFlow(b *testing.B) {
	const fast = "channels.c.capacity = 10000\nsinks.k.type = null\n"
	for name, conf := range map[string]string{
		"plain":       oneLine + fast,
		"intercepted": intercepted + fast,
		"multiplexed": multiplexed + fast + "channels.d.capacity = 10000\nsinks.l.type = null",
	} {
		b.Run(name, func(b *testing.B) {
			r := newHarness(b, conf)
			outputs := make(chan component.Output, 1)
			r.fake("r").onRun.set(func(_ context.Context, out component.Output) error {
				outputs <- out
				return nil
			})
			r.load()
			r.run()
			out := <-outputs
			body := strings.Repeat("x", 200)
			original, events := slices.Repeat([]event.Event{to("c", body), to("d", body)}, 50), make([]event.Event, 100)
			b.ReportAllocs()
			for b.Loop() {
				copy(events, original)
				if err := out.Put(b.Context(), events); err != nil {
					b.Fatal(err)
				}
			}
			require.NoError(b, r.stop())
			b.ReportMetric(float64(b.N*len(events))/b.Elapsed().Seconds(), "events/s")
		})
	}
}
