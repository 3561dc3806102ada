package report

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	margin     = 24
	panelWidth = 416
	panelsTop  = 64
	longestBar = 230
	barPitch   = 16
	jobPitch   = 60
)

// The chart paints its own background, so it is legible even where the page's
// theme is not the system's.
const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Events a second: Millrace, Flume and Fluent Bit</title>
<style>
text { font-family: system-ui, sans-serif; font-size: 12px; fill: #1f2328; }
.paper { fill: #ffffff; }
.title { font-size: 15px; font-weight: 600; }
text.ours { font-weight: 600; }
text.peer { fill: #59636e; }
rect.ours { fill: #1f6feb; }
rect.peer { fill: #8c959f; }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc; }
  .paper { fill: #0d1117; }
  text.peer { fill: #9198a1; }
}
</style>
<rect class="paper" width="%[1]d" height="%[2]d" rx="8"/>
`

// chart draws a panel for each peer, with a pair of bars for each job.
func chart(results []result) string {
	var body strings.Builder
	text := func(x, y int, class, words string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d" class="%s">%s</text>`+"\n", x, y, class, html.EscapeString(words))
	}
	bar := func(x, y int, share float64, class, label string) {
		length := max(1, int(longestBar*share))
		fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="13" rx="2" class="%s"/>`+"\n", x, y, length, class)
		text(x+length+6, y+11, class, label)
	}

	text(margin, 30, "peer", "Events a second. Each pair of bars has its own scale.")
	peers, bottom := []string{flume, fluentBit}, 0
	for i, peer := range peers {
		x, y := margin+i*panelWidth, panelsTop
		text(x, y, "title", "Against "+peer)
		for _, r := range slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.peer != peer }) {
			theirs, ours := parseCount(r.theirs), parseCount(r.ours)
			text(x, y+26, "job", r.title)
			bar(x, y+32, theirs/max(theirs, ours), "peer", peer+" "+r.theirs)
			bar(x, y+32+barPitch, ours/max(theirs, ours), "ours", "Millrace "+r.ours+" · "+r.ratio)
			y += jobPitch
		}
		bottom = max(bottom, y)
	}
	return fmt.Sprintf(chartHead, 2*margin+len(peers)*panelWidth, bottom+margin) + body.String() + "</svg>\n"
}
