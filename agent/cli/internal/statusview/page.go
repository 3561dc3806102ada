// Package statusview lays out an agent's status and its dead letters for a terminal. All
// the text that it is given is escaped.
package statusview

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"example.com/millrace/agent/internal/console"
)

const (
	defaultWidth = 80
	// A narrower terminal wraps the lines itself, and longer lines are hard to read.
	minWidth, maxWidth = 60, 120
	// minColumn is the least that a column of names is cut to.
	minColumn = 7
	columnGap = 2
	ellipsis  = "…"
)

// A Screen is the space for a view. A zero Height means no limit.
type Screen struct{ Width, Height int }

// ScreenOf measures w, if it is a terminal.
func ScreenOf(w io.Writer) Screen {
	if file, ok := w.(interface{ Fd() uintptr }); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return Screen{min(max(width, minWidth), maxWidth), height}
		}
	}
	return Screen{Width: defaultWidth}
}

// A page is lines that are no longer than its width.
type page struct {
	width int
	lines []string
}

func (p *page) String() string { return strings.Join(p.lines, "\n") + "\n" }

func (p *page) blank() { p.lines = append(p.lines, "") }

// wrap adds text after label, and indents its further lines as far.
func (p *page) wrap(label, text string) {
	maxLen := p.width - widthOf(label)
	for paragraph := range strings.Lines(text) {
		for rest := []rune(clean(strings.TrimSpace(paragraph))); len(rest) > 0; {
			line := string(rest[:min(maxLen, len(rest))])
			if space := strings.LastIndexByte(line, ' '); len(rest) > maxLen && rest[maxLen] != ' ' && space > 0 {
				line = line[:space]
			}
			p.lines, label = append(p.lines, label+line), strings.Repeat(" ", widthOf(label))
			for rest = rest[widthOf(line):]; len(rest) > 0 && rest[0] == ' '; {
				rest = rest[1:]
			}
		}
	}
}

// A column holds figures, which are aligned right and never cut, or else names.
type column struct {
	title   string
	figures bool
}

// A row is its cells, and the lines that follow it.
type row struct{ cells, notes []string }

// table adds rows below their titles. If they are too wide, it cuts the widest names.
func (p *page) table(columns []column, rows []row) {
	var titles row
	for _, c := range columns {
		titles.cells = append(titles.cells, c.title)
	}
	rows = append([]row{titles}, rows...)
	widths := p.fit(columns, rows)
	for _, r := range rows {
		var line strings.Builder
		for i, cell := range r.cells {
			width := -widths[i]
			if columns[i].figures {
				width = widths[i]
			}
			fmt.Fprintf(&line, "%*s%*s", width, shorten(clean(cell), widths[i]), columnGap, "")
		}
		p.lines = append(p.lines, strings.TrimRight(line.String(), " "))
		for _, note := range r.notes {
			p.lines = append(p.lines, shorten(clean(note), p.width))
		}
	}
}

func (p *page) fit(columns []column, rows []row) []int {
	widths, total := make([]int, len(columns)), -columnGap
	for i := range columns {
		for _, r := range rows {
			widths[i] = max(widths[i], min(widthOf(clean(r.cells[i])), p.width))
		}
		total += widths[i] + columnGap
	}
	for ; total > p.width; total-- {
		widest := 0
		for i, c := range columns {
			if !c.figures && widths[i] > widths[widest] {
				widest = i
			}
		}
		if widths[widest] <= minColumn {
			break
		}
		widths[widest]--
	}
	return widths
}

// shorten cuts out the middle, since names and paths often differ only at their ends.
func shorten(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	head := (width - 1) / 3
	return string(runes[:head]) + ellipsis + string(runes[len(runes)-(width-1-head):])
}

func clean(text string) string { return strings.ReplaceAll(console.Escape(text), "\t", " ") }

func widthOf(text string) int { return utf8.RuneCountInString(text) }

// formatCount keeps a figure within five characters.
func formatCount(n float64) string {
	if n < 99_999.5 {
		return fmt.Sprintf("%.0f", n)
	}
	return scaled(n/1000, 1000, "k", "M", "G", "T")
}

func formatBytes(n int64) string {
	if n < 1024 {
		return fmt.Sprint(n, " B")
	}
	return scaled(float64(n)/1024, 1024, " KiB", " MiB", " GiB", " TiB")
}

func scaled(n, base float64, units ...string) string {
	for ; n >= 999.5 && len(units) > 1; units = units[1:] {
		n /= base
	}
	if n < 99.95 {
		return fmt.Sprintf("%.1f%s", n, units[0])
	}
	return fmt.Sprintf("%.0f%s", n, units[0])
}

// formatAge gives the two largest units.
func formatAge(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age >= day:
		return fmt.Sprintf("%dd%dh", age/day, age%day/time.Hour)
	case age >= time.Hour:
		return fmt.Sprintf("%dh%dm", age/time.Hour, age%time.Hour/time.Minute)
	}
	return max(0, age).Truncate(time.Second).String()
}

// formatTime leaves out the date of now.
func formatTime(t, now time.Time) string {
	t = t.In(now.Location())
	if t.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}
