package loader_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAWrongExpressionIsReportedAtItsLineAndColumn(t *testing.T) {
	t.Setenv("MILLRACE_TEST_KEY", "a long secret")
	for _, marked := range []string{
		`keep = fields.a ^= 1`,
		`headers.h = "é\u00e9" + match(body, "\\\\d") + ^level`,
		"keep = true && \\\r\n    true && \\\r\n    ^nope(1)",
		`keep = hmacSHA256(body, "${env:MILLRACE_TEST_KEY}") == ^nope`,
		`keep = ^nope == "${env:MILLRACE_TEST_KEY}"`,
	} {
		text := with(probeKey+"type = transform\n"+probeKey+"parse = json\n") + probeKey + marked
		before, after, _ := strings.Cut(text, "^")
		lines := strings.Split(before, "\n")
		_, problems := load(t, before+after)
		assert.Contains(t, problems, fmt.Sprintf("1:%d:%d: error: ", len(lines), len([]rune(lines[len(lines)-1]))+1), marked)
		assert.NotContains(t, problems, "long secret")
	}
}
