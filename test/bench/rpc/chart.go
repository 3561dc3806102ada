package rpc

import (
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/agent/test/bench/report"
)

// The chart's layout, in pixels.
const (
	chartMargin = 24
	panelWidth  = 416
	panelsTop   = 112
	labelWidth  = 62
	longestBar  = 230
	barPitch    = 16
	groupPitch  = 80
	legendPitch = 160
)

// The chart paints its own background, so it is legible even where the page's
// theme is not the system's.
const chartStyle = `<style>
text { font-family: system-ui, sans-serif; font-size: 12px; fill: #1f2328; }
.paper { fill: #ffffff; stroke: #d1d9e0; }
.title { font-size: 15px; font-weight: 600; }
.strong { font-weight: 600; }
.faint { fill: #59636e; }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc; }
  .paper { fill: #0d1117; stroke: #3d444d; }
  .faint { fill: #9198a1; }
}
</style>
`

// barColours follows the order of pairings.
var barColours = []string{"#8c959f", "#d9a441", "#7fb8f0", "#1f6feb"}

// chart draws the four pairings as bars: a panel for each transport, a group for each shape.
func chart(rows []row) string {
	var panels [][]row
	groups := 0
	for _, transport := range Transports {
		panel := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.cell.Transport() != transport })
		if len(panel) > 0 {
			panels, groups = append(panels, panel), max(groups, len(panel))
		}
	}
	width, height := 2*chartMargin+len(Transports)*panelWidth, panelsTop+groups*groupPitch+chartMargin

	const title = "Events a second, client → agent"
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+"\n", width, height)
	fmt.Fprintf(&svg, "<title>%s</title>\n%s", title, chartStyle)
	fmt.Fprintf(&svg, `<rect class="paper" x="0.5" y="0.5" width="%d" height="%d" rx="8"/>`+"\n", width-1, height-1)
	drawText(&svg, chartMargin, 34, "title", title)
	drawText(&svg, chartMargin, 54, "faint",
		"Each group is batch × callers, on its own scale. Both agents run the same file: an RPC source, a memory channel and a null sink.")
	for i, who := range pairings {
		drawBar(&svg, chartMargin+i*legendPitch, 67, 13, barColours[i], "", who.name)
	}
	for i, panel := range panels {
		left := chartMargin + i*panelWidth
		drawText(&svg, left, panelsTop, "title", panel[0].cell.SourceTitle())
		for j, r := range panel {
			drawGroup(&svg, left, panelsTop+14+j*groupPitch, r)
		}
	}
	svg.WriteString("</svg>\n")
	return svg.String()
}

func drawGroup(svg *strings.Builder, left, top int, r row) {
	var fastest float64
	for _, who := range pairings {
		fastest = max(fastest, r.medians[who.name].Rate)
	}
	drawText(svg, left, top+2*barPitch+3, "strong", r.cell.ShapeTitle())
	for i, who := range pairings {
		rate := r.medians[who.name].Rate
		class, label := "faint", report.Count(rate)
		if who.name == oursToOurs.name {
			class, label = "strong", label+" · "+report.Ratio(rate, r.medians[javaToJava.name].Rate)
		}
		drawBar(svg, left+labelWidth, top+i*barPitch, max(1, int(longestBar*rate/fastest)), barColours[i], class, label)
	}
}

func drawBar(svg *strings.Builder, x, y, length int, colour, class, label string) {
	fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="13" rx="2" fill="%s"/>`+"\n", x, y, length, colour)
	drawText(svg, x+length+6, y+11, class, label)
}

func drawText(svg *strings.Builder, x, y int, class, text string) {
	fmt.Fprintf(svg, `<text x="%d" y="%d" class="%s">%s</text>`+"\n", x, y, class, text)
}
