package rpc

import (
	"context"
	"fmt"
	"log"
	"slices"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
)

// A matrix is a suite that measures each of its contenders in each of its cells.
type matrix struct {
	name       string
	cells      []workload.Cell
	contenders []contender
	ratios     []ratio
	chart      bool
	note       string // follows the tables
}

// A ratio is a column that divides one contender's figure by another's.
type ratio struct {
	title    string
	of, over contender
	figure   func(measure.Sample) float64
}

func rateOf(s measure.Sample) float64 { return s.Rate }
func cpuOf(s measure.Sample) float64  { return s.CPU }

// A row holds the medians of a cell's contenders, by name.
type row struct {
	cell    workload.Cell
	medians map[string]measure.Sample
}

func (m matrix) run(ctx context.Context, h *harness.Harness) (report.Section, error) {
	var contenders []harness.Contender
	preparers := map[string]preparer{}
	for _, who := range m.contenders {
		if h.Java || !who.java {
			contenders = append(contenders, harness.Contender{Name: who.name, Java: who.java})
			preparers[who.name] = who.prepare
		}
	}
	var rows []row
	for _, c := range m.cells {
		if !slices.Contains(h.Shapes, c.Shape.String()) || c.Source == "" && !slices.Contains(h.Transports, c.Transport()) {
			continue
		}
		log.Print("  ", c)
		medians, err := h.Alternate(ctx, contenders, func(ctx context.Context, h *harness.Harness, who harness.Contender) (measure.Trial, error) {
			return preparers[who.Name](ctx, h, c)
		})
		if err != nil {
			return report.Section{}, fmt.Errorf("%s: %w", c, err)
		}
		rows = append(rows, row{c, medians})
	}
	if len(rows) == 0 {
		return report.Section{}, fmt.Errorf("%w: the suite has none of the chosen transports and shapes", harness.ErrSkipped)
	}

	section := report.Sectionf(m.rateTable(rows), "<details><summary>Latency, CPU and memory</summary>\n\n%s\n</details>\n\n"+
		"Rounds: %d of %s each; the figures are medians. %s", m.detailTable(rows), h.Rounds, h.Duration, m.note)
	if m.cells[0].FileChannel {
		section.Markdown += fmt.Sprintf(" The channel's capacity is %d events.", h.FileCapacity)
	}
	if slices.ContainsFunc(contenders, func(who harness.Contender) bool { return who.Java }) {
		section.Markdown += " Each JVM has `-Xmx" + flume.Heap + "`."
	}
	if m.chart && h.Java {
		section.SVG = chart(rows)
	}
	return section, nil
}

// rateTable has a row for each cell, with the rates and ratios of the contenders that were measured.
func (m matrix) rateTable(rows []row) string {
	measured := func(who contender) bool {
		return slices.ContainsFunc(rows, func(r row) bool { return r.medians[who.name].Rate > 0 })
	}
	table := make(report.Table, 1+len(rows))
	addColumn := func(title string, text func(row) string) {
		table[0] = append(table[0], title)
		for i, r := range rows {
			table[1+i] = append(table[1+i], text(r))
		}
	}
	addColumn("Events a second", func(r row) string { return r.cell.String() })
	for _, who := range m.contenders {
		if measured(who) {
			addColumn(who.name, func(r row) string { return report.Count(r.medians[who.name].Rate) })
		}
	}
	for _, q := range m.ratios {
		if measured(q.of) && measured(q.over) {
			addColumn(q.title, func(r row) string {
				return report.Ratio(q.figure(r.medians[q.of.name]), q.figure(r.medians[q.over.name]))
			})
		}
	}
	return table.String()
}

// detailTable has a row for each contender in each cell.
func (m matrix) detailTable(rows []row) report.Table {
	table := report.Table{{"Case", "Median call", "99th percentile", "Client CPU an event", "Client peak memory", "Server peak memory"}}
	for _, r := range rows {
		for _, who := range m.contenders {
			s, ok := r.medians[who.name]
			if !ok {
				continue
			}
			name := r.cell.String() + ": " + who.name
			if s.Note != "" {
				name += " (" + s.Note + ")"
			}
			table.Add(name, report.Time(s.P50), report.Time(s.P99), report.Time(s.CPU), report.Bytes(s.Memory), report.Bytes(s.ServerMemory))
		}
	}
	return table
}
