package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An output is what a suite has to show.
type output struct{ markdown, svg string }

// write puts the tables into the page, and the chart, if any, beside it.
func (o output) write(page, suite string) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	text, err := replaceSection(string(old), suite, o.markdown)
	if err != nil {
		return fmt.Errorf("%s: %w", page, err)
	}
	if err := os.WriteFile(page, []byte(text), 0o644); err != nil || o.svg == "" {
		return err
	}
	return os.WriteFile(strings.TrimSuffix(page, filepath.Ext(page))+".svg", []byte(o.svg), 0o644)
}

// replaceSection puts content between a suite's markers. A page that has neither gets them at its end.
func replaceSection(page, suite, content string) (string, error) {
	begin, end := "<!-- bench:"+suite+" -->", "<!-- /bench:"+suite+" -->"
	if !strings.Contains(page, begin) && !strings.Contains(page, end) {
		page += "\n" + begin + end + "\n"
	}
	before, rest, _ := strings.Cut(page, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("want %s and then %s", begin, end)
	}
	return before + begin + "\n\n" + content + "\n" + end + after, nil
}

// rateTable has a row for each cell, with the contenders' rates and their ratios.
func rateTable(s suite, rows []row) string {
	ran := func(who contender) bool {
		return slices.ContainsFunc(s.contenders, func(c contender) bool { return c.name == who.name })
	}
	ratios := slices.DeleteFunc(slices.Clone(s.ratios), func(r ratio) bool { return !ran(r.of) || !ran(r.over) })

	header := []string{"Events a second"}
	for _, who := range s.contenders {
		header = append(header, who.name)
	}
	for _, r := range ratios {
		header = append(header, r.title)
	}
	var lines [][]string
	for _, row := range rows {
		line := []string{row.cell.String()}
		for _, who := range s.contenders {
			line = append(line, formatCount(row.medians[who.name].rate))
		}
		for _, r := range ratios {
			line = append(line, formatRatio(r.figure(row.medians[r.of.name]), r.figure(row.medians[r.over.name])))
		}
		lines = append(lines, line)
	}
	return table(header, lines)
}

// detailTable has a row for each contender in each cell, and is folded away.
func detailTable(s suite, rows []row) string {
	var lines [][]string
	for _, row := range rows {
		for _, who := range s.contenders {
			m, ok := row.medians[who.name]
			if !ok {
				continue
			}
			name := row.cell.String() + ": " + who.name
			if m.note != "" {
				name += " (" + m.note + ")"
			}
			lines = append(lines, []string{
				name, formatTime(m.p50 * 1000), formatTime(m.p99 * 1000), formatTime(m.cpu),
				formatBytes(m.clientMemory), formatBytes(m.serverMemory),
			})
		}
	}
	header := []string{"Case", "Median call", "99th percentile", "Client CPU an event", "Client peak memory", "Server peak memory"}
	return "<details><summary>Latency, CPU and memory</summary>\n\n" + table(header, lines) + "\n</details>\n\n"
}

func table(header []string, rows [][]string) string {
	var text strings.Builder
	line := func(cells []string) { fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | ")) }
	line(header)
	line(append([]string{"---"}, slices.Repeat([]string{"--:"}, len(header)-1)...))
	for _, row := range rows {
		line(row)
	}
	return text.String()
}

const unknown = "–"

func formatCount(n float64) string { return scaled(n, "", "k", "M") }
func formatBytes(n float64) string { return scaled(n, " B", " kB", " MB", " GB") }
func formatTime(ns float64) string { return scaled(ns, " ns", " µs", " ms", " s") }

func formatRatio(of, over float64) string {
	if over == 0 {
		return unknown
	}
	return scaled(of/over, "×")
}

// scaled writes about three digits of n, in the largest of the units that it reaches. Each is 1000 of the last.
func scaled(n float64, units ...string) string {
	if n == 0 {
		return unknown
	}
	for len(units) > 1 && n >= 999.5 {
		n, units = n/1000, units[1:]
	}
	decimals := 0
	switch {
	case n < 9.995:
		decimals = 2
	case n < 99.95:
		decimals = 1
	}
	return strconv.FormatFloat(n, 'f', decimals, 64) + units[0]
}
