package lines_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/millrace/agent/internal/lines"
)

func TestAllCutsTextInMemory(t *testing.T) {
	for text, want := range map[string][]string{
		"":              nil,
		"\n":            {""},
		"a":             {"a"},
		"a\r\n\nb\rc\n": {"a", "", "b\rc"},
	} {
		var got []string
		for line := range lines.All([]byte(text)) {
			assert.Len(t, line, cap(line), "an append must not reach the next line")
			got = append(got, string(line))
		}
		assert.Equal(t, want, got, "%q", text)
	}
}
