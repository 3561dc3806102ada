package manual

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// CheckLinks fails the test for each relative link, in any Markdown file of tree, whose
// file or heading is missing.
func CheckLinks(t *testing.T, tree fs.FS) {
	t.Helper()
	all, checked := Prose(t, tree), 0
	for name, page := range all {
		for _, target := range Captures(link, CodeSpan.ReplaceAllString(page, "")) {
			if strings.Contains(target, "://") {
				continue
			}
			checked++
			relative, anchor, hasAnchor := strings.Cut(target, "#")
			file := name
			if relative != "" {
				file = path.Join(path.Dir(name), relative)
			}
			_, err := fs.Stat(tree, file)
			if assert.NoError(t, err, "%s links to %s", name, target) && hasAnchor {
				assert.Contains(t, anchorsOf(all[file]), anchor, "%s links to %s", name, target)
			}
		}
	}
	assert.Positive(t, checked)
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	seen := map[string]int{}
	for _, title := range Captures(Heading, page) {
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}
