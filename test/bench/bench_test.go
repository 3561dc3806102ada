package main

import (
	"context"
	"encoding/xml"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/flume"
)

func TestMeasurementFailsUnlessCountsAgree(t *testing.T) {
	measure := func(acknowledged, received int64) error {
		_, err := new(lab).measure(t.Context(), cell{},
			func(context.Context, string) (sample, error) { return sample{acknowledged: acknowledged}, nil },
			func(context.Context, *lab, cell) (server, error) {
				return server{finish: func() (int64, float64, error) { return received, 0, nil }}, nil
			})
		return err
	}
	require.NoError(t, measure(7, 7))
	require.EqualError(t, measure(7, 6), "7 events were acknowledged and 6 received")
	require.Error(t, measure(7, 8))
	require.Error(t, measure(0, 0))
}

func TestContendersAlternateAndReportMedians(t *testing.T) {
	var order string
	scripted := func(name string, rates ...float64) contender {
		return contender{name: name, prepare: func(context.Context, *lab, cell) (trial, error) {
			return func(context.Context) (s sample, _ error) {
				order += name
				s.rate, rates = rates[0], rates[1:]
				return s, nil
			}, nil
		}}
	}
	l := &lab{options: options{rounds: 3}}
	medians, err := l.alternate(t.Context(), cell{}, []contender{scripted("a", 9, 1, 2), scripted("b", 5, 70, 6)})
	require.NoError(t, err)
	assert.Equal(t, "ababab", order)
	assert.Equal(t, map[string]sample{"a": {rate: 2}, "b": {rate: 6}}, medians)
}

func TestJavaGetsWholeBatchesOfDistinctEvents(t *testing.T) {
	events := standard(100, 8).events()
	bodies := map[string]bool{}
	for _, e := range events {
		require.Len(t, e.Body, standardInput.size)
		require.Len(t, e.Headers, standardInput.headers)
		bodies[string(e.Body)] = true
	}
	assert.Zero(t, len(events)%100)
	assert.Len(t, bodies, len(events))
	assert.Greater(t, len(events)*standardInput.size, 32<<10, "deflate must not see a body twice in its window")
}

func TestReplaceSectionKeepsTheRestOfThePage(t *testing.T) {
	const other = "<!-- bench:b -->\nkept\n<!-- /bench:b -->\n"
	page, err := replaceSection("top\n<!-- bench:a -->\nold\n<!-- /bench:a -->\n"+other, "a", "new\n")
	require.NoError(t, err)
	assert.Equal(t, "top\n<!-- bench:a -->\n\nnew\n\n<!-- /bench:a -->\n"+other, page)

	page, err = replaceSection(other, "a", "new\n")
	require.NoError(t, err)
	assert.Equal(t, other+"\n<!-- bench:a -->\n\nnew\n\n<!-- /bench:a -->\n", page)

	for _, broken := range []string{"<!-- bench:a -->", "<!-- /bench:a -->", "<!-- /bench:a --><!-- bench:a -->"} {
		_, err = replaceSection(broken, "a", "new\n")
		assert.Error(t, err, broken)
	}
}

func TestFiguresKeepThreeDigits(t *testing.T) {
	for n, want := range map[float64]string{0: unknown, 640: "640", 9200: "9.20k", 99_960: "100k", 999_700: "1.00M"} {
		assert.Equal(t, want, formatCount(n))
	}
}

func TestChartIsXMLWithTheRatioToJava(t *testing.T) {
	svg := chart([]row{{standard(100, 8), map[string]sample{javaToJava.name: {rate: 1000}, oursToOurs.name: {rate: 2500}}}})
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

func TestHungRelayCountsMarkersAcrossReads(t *testing.T) {
	r := new(relay)
	r.hung.Store(true)
	near, far := net.Pipe()
	go func() {
		defer near.Close()
		for _, part := range []string{marker + marker[:4], marker[4:], "." + marker} {
			_, err := io.WriteString(near, part)
			assert.NoError(t, err)
		}
	}()
	r.carryRequests(far, nil)
	assert.EqualValues(t, 3, r.swallowed.Load())
}
