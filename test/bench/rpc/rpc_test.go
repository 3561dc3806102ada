package rpc

import (
	"encoding/xml"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/internal/flume"
)

func TestChartIsXMLWithTheRatioToJava(t *testing.T) {
	svg := chart([]row{{standard(100, 8), map[string]measure.Sample{javaToJava.name: {Rate: 1000}, oursToOurs.name: {Rate: 2500}}}})
	var parsed struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(svg), &parsed))
	assert.Subset(t, parsed.Texts, []string{"Avro", "100×8", "1.00k", "2.50k · 2.50×"})
}

func TestHungRowCountsWaitsAfterTheFirstTimeout(t *testing.T) {
	const s = time.Second
	r := flume.Report{Events: 100, SlowCalls: []flume.SlowCall{
		{Caller: 0, Start: 2 * s, Wait: 20 * s},
		{Caller: 1, Start: 3 * s, Wait: s},
		{Caller: 0, Start: 23 * s, Wait: 20 * s},
	}}
	assert.Equal(t, []string{"x", "100", "0", "2", "1", "1", "20.0 s", "1"}, hungRow("x", r, 2))
}

func TestHungProxyCountsMarkersAcrossReads(t *testing.T) {
	r := new(proxy)
	r.hung.Store(true)
	near, far := net.Pipe()
	go func() {
		defer near.Close()
		for _, part := range []string{marker + marker[:4], marker[4:], "." + marker} {
			_, err := io.WriteString(near, part)
			assert.NoError(t, err)
		}
	}()
	r.forwardRequests(far, nil)
	assert.EqualValues(t, 3, r.discarded.Load())
}

func TestRateTableOmitsContendersThatWereNotMeasured(t *testing.T) {
	medians := map[string]measure.Sample{oursToOurs.name: {Rate: 300}, baselineToAgent.name: {Rate: 200}}
	table := matrices[0].rateTable([]row{{standard(1, 1), medians}})
	assert.Contains(t, table, "| Avro 1×1 | 300 | 200 | 1.50× |\n")
}
