package prom

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// A table is a collector of metrics that are read from snapshots of type S.
type table[S any] struct {
	prefix  string
	labels  []string
	rows    func(emit func(labels []string, snapshot S))
	columns []column[S]
}

type column[S any] struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(S) float64
}

// newTable returns a table with one row and no labels.
func newTable[S any](prefix string, snapshot func() S) *table[S] {
	return &table[S]{prefix: prefix, rows: func(emit func([]string, S)) { emit(nil, snapshot()) }}
}

func (t *table[S]) gauge(name, help string, read func(S) float64) {
	t.add(name, help, nil, prometheus.GaugeValue, read)
}

func (t *table[S]) counter(name, help string, read func(S) uint64) {
	t.counterWith(nil, name, help, read)
}

// counterWith adds one series of a counter that has several.
func (t *table[S]) counterWith(labels prometheus.Labels, name, help string, read func(S) uint64) {
	t.add(name, help, labels, prometheus.CounterValue, func(s S) float64 { return float64(read(s)) })
}

func (t *table[S]) add(name, help string, labels prometheus.Labels, kind prometheus.ValueType, read func(S) float64) {
	t.columns = append(t.columns, column[S]{prometheus.NewDesc(t.prefix+name, help, t.labels, labels), kind, read})
}

func (t *table[S]) Describe(descs chan<- *prometheus.Desc) {
	for _, c := range t.columns {
		descs <- c.desc
	}
}

func (t *table[S]) Collect(metrics chan<- prometheus.Metric) {
	t.rows(func(labels []string, snapshot S) {
		for _, c := range t.columns {
			metrics <- prometheus.MustNewConstMetric(c.desc, c.kind, c.read(snapshot), labels...)
		}
	})
}

// labelValue makes text valid, since the library panics on a label that is not UTF-8.
func labelValue(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
