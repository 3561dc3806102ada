package report

import (
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/agent/test/bench/measure"
)

// A Table is a Markdown table whose first row is the header. All columns but the first are figures.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

func (t Table) String() string {
	rule := append([]string{"---"}, slices.Repeat([]string{"--:"}, len(t[0])-1)...)
	var text strings.Builder
	for _, row := range slices.Concat(t[:1], Table{rule}, t[1:]) {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
	}
	return text.String()
}

// parseTable returns the first table in text.
func parseTable(text string) (t Table) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		cells, isRow := strings.CutPrefix(strings.TrimSpace(line), "| ")
		if !isRow {
			break
		}
		if !strings.HasPrefix(cells, "---") {
			t.Add(strings.Split(strings.TrimSuffix(cells, " |"), " | ")...)
		}
	}
	return t
}

// A Pair is one row of a comparison between the two implementations.
type Pair struct {
	Title          string
	Java, Millrace measure.Sample
}

// Columns show one figure of both implementations.
type Columns struct {
	header []string
	cells  func(java, ours measure.Sample) []string
}

// The columns that can follow the rates in a [Comparison].
var (
	CPU = Columns{[]string{"Java, CPU an event", "Millrace", "Java ÷ Millrace"}, func(java, ours measure.Sample) []string {
		return []string{Time(java.CPU), Time(ours.CPU), Ratio(java.CPU, ours.CPU)}
	}}
	Memory = Columns{[]string{"Java, peak memory", "Millrace"}, func(java, ours measure.Sample) []string {
		return []string{Bytes(java.Memory), Bytes(ours.Memory)}
	}}
)

// Comparison returns a table of both implementations' rates, followed by more columns.
func Comparison(title string, pairs []Pair, more ...Columns) string {
	table := Table{{title, "Java, events a second", "Millrace", "Millrace ÷ Java"}}
	for _, p := range pairs {
		table.Add(p.Title, Count(p.Java.Rate), Count(p.Millrace.Rate), Ratio(p.Millrace.Rate, p.Java.Rate))
	}
	for _, columns := range more {
		table[0] = append(table[0], columns.header...)
		for i, p := range pairs {
			table[1+i] = append(table[1+i], columns.cells(p.Java, p.Millrace)...)
		}
	}
	return table.String()
}
