//go:build otlp

package otlp

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
)

// A generator makes random logs, whose names and texts are those that could be mistaken.
type generator struct{ *rand.Rand }

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) text() string {
	return oneOf(g, "", "a", "7", "true", "info", "WARN", `{"a":1}`, "é\n\x00\"", strings.Repeat("long", 50),
		"timestamp", "level", "topic", "attributes.topic", "resource.a", "scope.a", "otlp.types", "$bytes", "$$double")
}

func (g generator) value(depth int) any {
	switch g.IntN(8 - 2*min(depth/3, 1)) {
	case 0:
		return g.text()
	case 1:
		return oneOf(g, 0, -1, math.MinInt64, g.Int64())
	case 2:
		return oneOf(g, 1, 1e21, math.NaN(), math.Inf(-1), math.Float64frombits(g.Uint64()))
	case 3:
		return g.IntN(2) == 0
	case 4:
		return []byte(oneOf(g, "", "\xff") + g.text())
	case 5:
		return nil
	case 6:
		list := make([]any, g.IntN(4))
		for i := range list {
			list[i] = g.value(depth + 1)
		}
		return list
	}
	return g.attributes(depth + 1)
}

func (g generator) attributes(depth int) map[string]any {
	attributes := map[string]any{}
	for range g.IntN(5) {
		attributes[g.text()] = g.value(depth)
	}
	return attributes
}

func (g generator) logs(t *testing.T) plog.Logs {
	t.Helper()
	logs := plog.NewLogs()
	for range 10 {
		r := logs.ResourceLogs().AppendEmpty()
		r.SetSchemaUrl(g.text())
		r.Resource().SetDroppedAttributesCount(g.Uint32N(2))
		require.NoError(t, r.Resource().Attributes().FromRaw(g.attributes(0)))
		for range g.IntN(4) {
			s := r.ScopeLogs().AppendEmpty()
			s.SetSchemaUrl(g.text())
			s.Scope().SetName(g.text())
			s.Scope().SetVersion(g.text())
			s.Scope().SetDroppedAttributesCount(g.Uint32N(2))
			require.NoError(t, s.Scope().Attributes().FromRaw(g.attributes(0)))
			for range g.IntN(20) {
				g.fill(t, s.LogRecords().AppendEmpty())
			}
		}
	}
	return logs
}

func (g generator) fill(t *testing.T, l plog.LogRecord) {
	t.Helper()
	l.SetTimestamp(pcommon.Timestamp(oneOf(g, 0, g.Uint64())))
	if l.Timestamp() == 0 || g.IntN(2) == 0 {
		l.SetObservedTimestamp(pcommon.Timestamp(g.Uint64()))
	}
	l.SetSeverityNumber(plog.SeverityNumber(g.IntN(25)))
	l.SetSeverityText(g.text())
	l.SetEventName(g.text())
	l.SetTraceID(pcommon.TraceID{15: byte(g.IntN(2))})
	l.SetSpanID(pcommon.SpanID{0xab * byte(g.IntN(2))})
	l.SetFlags(plog.LogRecordFlags(g.Uint32()))
	l.SetDroppedAttributesCount(oneOf(g, 0, g.Uint32()))
	require.NoError(t, l.Attributes().FromRaw(g.attributes(0)))
	require.NoError(t, l.Body().FromRaw(g.value(0)))
}

func TestRecordsSurviveAFileChannelAndAnAvroHop(t *testing.T) {
	for seed, out := range protocols {
		t.Run(out, func(t *testing.T) {
			c := startCollector(t, nil)
			second := startAgent(t, c.sinkKeys(out)+"a1.sources.r1.type = avro\n")
			host, port, _ := strings.Cut(second.addr, ":")
			first := startAgent(t, c.sinkKeys(out)+fmt.Sprintf(
				"a1.sinks = hop\na1.sinks.hop.type = avro\na1.sinks.hop.channel = c1\na1.sinks.hop.hostname = %s\na1.sinks.hop.port = %s\n", host, port))

			g := generator{rand.New(rand.NewPCG(1, uint64(seed)))}
			var want []string
			for range 5 {
				for _, in := range protocols {
					logs := g.logs(t)
					want = append(want, describe(logs)...)
					export(t, first.addr, in, logs)
				}
			}
			require.Greater(t, len(want), 1000)
			got := c.await(t, len(want))
			require.Len(t, got, len(want))
			for i := range want {
				require.Equal(t, want[i], got[i], "record %d", i)
			}
		})
	}
}
