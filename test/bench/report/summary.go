package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:generate go test . -run TestTheSummaryIsCurrent -update

// Page is the page of the manual that has every suite's tables.
const Page = "docs/contributing/benchmarks.md"

const (
	flume     = "Flume"
	fluentBit = "Fluent Bit"
)

// A layout names the columns of a suite's table that hold the peer's rate, ours, and their ratio.
type layout struct{ peer, theirs, ours, ratio string }

var (
	rpcLayout       = layout{flume, "Java → Java", "Millrace → Millrace", "Both ends ÷ Java"}
	agentLayout     = layout{flume, "Java, events a second", "Millrace", "Millrace ÷ Java"}
	fluentBitLayout = layout{fluentBit, "Fluent Bit, lines a second", "Millrace", "Millrace ÷ Fluent Bit"}
)

// A headline is a row of a suite's table that the summary repeats under a plainer title.
type headline struct {
	title, suite, row string
	layout
}

var headlines = []headline{
	{"Avro, single events, one caller", "standard", "Avro 1×1", rpcLayout},
	{"Avro, single events, 64 callers", "standard", "Avro 1×64", rpcLayout},
	{"Avro, batches of 100, eight callers", "standard", "Avro 100×8", rpcLayout},
	{"The same over Thrift", "standard", "Thrift 100×8", rpcLayout},
	{"Avro batches into a file channel", "file", "Avro 100×8", rpcLayout},
	{"To Kafka", "kafka", "Sink", agentLayout},
	{"To HDFS, with gzip", "hdfs", "CompressedStream, gzip", agentLayout},
	{"File to file, both on their defaults", "fluentbit", "File to file, with Fluent Bit on its defaults too", fluentBitLayout},
	{"File to file", "fluentbit", "File to file", fluentBitLayout},
	{"File to file, through a synced disk buffer", "fluentbit", "File to file, through a file channel or `storage.sync full`", fluentBitLayout},
	{"Parse JSON and filter", "fluentbit", "Parse JSON, test one field, set one header", fluentBitLayout},
	{"Container logs", "fluentbit", "Container logs in the CRI format", fluentBitLayout},
	{"To Elasticsearch's bulk API", "fluentbit", "Elasticsearch", fluentBitLayout},
}

// A result is a headline's figures, as its table shows them.
type result struct{ title, peer, theirs, ours, ratio string }

// WriteSummary redoes the short table and the chart that open the manual, from the tables
// in [Page]. Since it reads them from the page, any one suite can be measured alone.
func WriteSummary(checkout string) error {
	files, err := summarize(checkout)
	if err != nil {
		return err
	}
	for path, text := range files {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// summarize returns the new text of each file that shows the summary, by its path.
func summarize(checkout string) (map[string]string, error) {
	page, err := os.ReadFile(filepath.Join(checkout, Page))
	if err != nil {
		return nil, err
	}
	var results []result
	table := Table{{"Job", "Peer", "Peer's events a second", "Millrace's", "Ratio"}}
	for _, h := range headlines {
		r, err := h.find(string(page))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", Page, err)
		}
		results = append(results, r)
		table.Add(r.title, r.peer, r.theirs, r.ours, r.ratio)
	}

	files := map[string]string{filepath.Join(checkout, "docs/performance.svg"): chart(results)}
	for _, name := range []string{"README.md", "docs/performance.md"} {
		path := filepath.Join(checkout, name)
		old, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if files[path], err = replaceSection(string(old), "summary", table.String()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return files, nil
}

// find reads the headline's figures from its suite's first table.
func (h headline) find(page string) (result, error) {
	begin, end := markers(h.suite)
	_, section, _ := strings.Cut(page, begin)
	section, _, _ = strings.Cut(section, end)

	table := parseTable(section)
	row := slices.IndexFunc(table, func(cells []string) bool { return cells[0] == h.row })
	if row < 0 {
		return result{}, fmt.Errorf("the summary needs the row %q of the suite %s", h.row, h.suite)
	}
	var figures []string
	for _, name := range []string{h.theirs, h.ours, h.ratio} {
		column := slices.Index(table[0], name)
		if column < 0 || column >= len(table[row]) || parseCount(strings.TrimSuffix(table[row][column], "×")) == 0 {
			return result{}, fmt.Errorf("the summary needs %q for %q: run the suite %s with %s", name, h.row, h.suite, h.peer)
		}
		figures = append(figures, table[row][column])
	}
	return result{h.title, h.peer, figures[0], figures[1], figures[2]}, nil
}
