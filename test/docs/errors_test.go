package docs

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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
	for name, source := range filesEndingIn(t, ".go") {
		if !strings.HasSuffix(name, "_test.go") && !strings.HasPrefix(name, "test/") {
			texts = append(texts, captures(literal, joint.ReplaceAllString(source, ""))...)
		}
	}
	known := strings.Join(texts, "\n")

	quoted := captures(codeSpan, strings.Join(captures(heading, pages(t)["docs/troubleshooting.md"]), "\n"))
	assert.NotEmpty(t, quoted)
	for _, message := range quoted {
		for part := range strings.SplitSeq(message, "…") {
			if !strings.Contains(known, strings.TrimSpace(part)) {
				t.Errorf("no message has %q", part)
			}
		}
	}
}
