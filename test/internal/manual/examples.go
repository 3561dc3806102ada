package manual

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// fenced matches a code block, with the comment on the line before it if there is one.
var fenced = regexp.MustCompile("(?ms)^(?: *<!-- ([^\n]*) -->\n)?( *)```(\\w*)\n(.*?)^ *```")

// An Example is a code block of the manual.
type Example struct {
	Page string
	Line int // of the first line of Text
	// Directive is the text of an HTML comment directly above the block, such as "run".
	Directive      string
	Language, Text string
}

func (e Example) String() string { return fmt.Sprintf("%s:%d", e.Page, e.Line) }

// Examples returns the code blocks of every Markdown file, in order of page and line.
func Examples(t *testing.T) (all []Example) {
	t.Helper()
	for name, page := range Files(t, Repository, ".md") {
		all = append(all, examplesOf(name, page)...)
	}
	slices.SortFunc(all, func(a, b Example) int { return cmp.Or(cmp.Compare(a.Page, b.Page), a.Line-b.Line) })
	return all
}

func examplesOf(name, page string) (all []Example) {
	for _, at := range fenced.FindAllStringSubmatchIndex(page, -1) {
		group := func(n int) string { return page[max(at[2*n], 0):max(at[2*n+1], 0)] }
		unindented := strings.ReplaceAll("\n"+group(4), "\n"+group(2), "\n")[1:]
		line := 1 + strings.Count(page[:at[8]], "\n")
		all = append(all, Example{name, line, group(1), group(3), unindented})
	}
	return all
}
