package report

import (
	"strconv"
	"strings"
)

const unknown = "–"

// Count formats a number with about three digits.
func Count(n float64) string { return scaled(n, "", "k", "M") }

// parseCount reads what [Count] wrote. It returns 0 for anything else.
func parseCount(text string) float64 {
	n, _ := strconv.ParseFloat(strings.NewReplacer("k", "e3", "M", "e6").Replace(text), 64)
	return n
}

// Bytes formats a size.
func Bytes(n float64) string { return scaled(n, " B", " kB", " MB", " GB") }

// Time formats nanoseconds.
func Time(ns float64) string { return scaled(ns, " ns", " µs", " ms", " s") }

// Ratio formats of ÷ over.
func Ratio(of, over float64) string {
	if over == 0 {
		return unknown
	}
	return scaled(of/over, "×")
}

// scaled writes about three digits of n, in the largest of the units that it reaches. Each unit is 1000 times the one before.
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
