package docs

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/millrace/agent/test/internal/manual"
)

// foreignErrors are worded by the operating system or by a library.
const foreignErrors = "no available namenodes; connection refused; address already in use; no space left on device; permission denied"

var (
	// joint is where a long string goes on in the next line.
	joint   = regexp.MustCompile(`"\s*\+\s*"`)
	literal = regexp.MustCompile(`"((?:[^"\\\n]|\\.)*)"`)
)

// In a heading, an ellipsis stands for what varies.
func TestTroubleshootingIsHeadedByErrorsThatExist(t *testing.T) {
	texts := []string{foreignErrors}
	for name, source := range manual.Files(t, manual.Repository, ".go") {
		if !strings.HasSuffix(name, "_test.go") && !strings.HasPrefix(name, "test/") {
			texts = append(texts, manual.Captures(literal, joint.ReplaceAllString(source, ""))...)
		}
	}
	known := strings.Join(texts, "\n")

	headings := manual.Captures(manual.Heading, manual.Prose(t, manual.Repository)["docs/troubleshooting.md"])
	quoted := manual.Captures(manual.CodeSpan, strings.Join(headings, "\n"))
	assert.NotEmpty(t, quoted)
	for _, message := range quoted {
		for part := range strings.SplitSeq(message, "…") {
			if !strings.Contains(known, strings.TrimSpace(part)) {
				t.Errorf("no message has %q", part)
			}
		}
	}
}
