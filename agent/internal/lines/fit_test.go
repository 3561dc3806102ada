package lines_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/millrace/agent/internal/lines"
)

func TestFitStopsBetweenCharacters(t *testing.T) {
	for limit, want := range map[int]int{3: 3, 4: 3, 5: 3, 6: 6, 7: 6} {
		assert.Equal(t, want, lines.Fit([]byte("日本"), limit), "limit %d", limit)
	}
}
