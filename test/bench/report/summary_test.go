package report

import (
	"encoding/xml"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const checkout = "../../.."

var update = flag.Bool("update", false, "rewrite the summary from "+Page)

func TestTheSummaryIsCurrent(t *testing.T) {
	if *update {
		require.NoError(t, WriteSummary(checkout))
	}
	files, err := summarize(checkout)
	require.NoError(t, err)
	for path, want := range files {
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, want, string(got), "run: go generate ./test/bench/report")
	}
}

func TestAHeadlineNeedsItsRowAndItsPeer(t *testing.T) {
	page := func(row string, java float64) string {
		table := Table{{"Case", "Java, events a second", "Millrace", "Millrace ÷ Java", "Millrace"}}
		table.Add(row, Count(java), Count(3000), Ratio(3000, java), "1 MB")
		text, err := replaceSection("", "kafka", table.String())
		require.NoError(t, err)
		return text
	}
	h := headline{"To Kafka", "kafka", "Sink", agentLayout}

	got, err := h.find(page("Sink", 1500))
	require.NoError(t, err)
	assert.Equal(t, result{"To Kafka", flume, "1.50k", "3.00k", "2.00×"}, got)

	_, err = h.find(page("Sink", 0))
	require.ErrorContains(t, err, "run the suite kafka with Flume")
	_, err = h.find(page("Source", 1500))
	require.ErrorContains(t, err, `the row "Sink"`)
}

func TestTheChartScalesEachPairToItsFasterSide(t *testing.T) {
	var svg struct {
		Rects []struct {
			Width int `xml:"width,attr"`
		} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart([]result{{"<job>", fluentBit, "1.00M", "500k", "0.50×"}})), &svg))
	require.Len(t, svg.Rects, 3)
	assert.Equal(t, longestBar, svg.Rects[1].Width)
	assert.Equal(t, longestBar/2, svg.Rects[2].Width)
}
