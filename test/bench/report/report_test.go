package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/bench/measure"
)

func TestReplaceSectionKeepsTheRestOfThePage(t *testing.T) {
	const other = "<!-- bench:b -->\nkept\n<!-- /bench:b -->\n"
	page, err := replaceSection("top\n<!-- bench:a -->\nold\n<!-- /bench:a -->\n"+other, "a", "new\n")
	require.NoError(t, err)
	assert.Equal(t, "top\n<!-- bench:a -->\n\nnew\n\n<!-- /bench:a -->\n"+other, page)

	page, err = replaceSection(other, "a", "new\n")
	require.NoError(t, err)
	assert.Equal(t, other+"\n<!-- bench:a -->\n\nnew\n\n<!-- /bench:a -->\n", page)

	for _, broken := range []string{"<!-- bench:a -->", "<!-- /bench:a -->", "<!-- /bench:a --><!-- bench:a -->"} {
		_, err = replaceSection(broken, "a", "new\n")
		assert.Error(t, err, broken)
	}
}

func TestFiguresKeepThreeDigits(t *testing.T) {
	for n, want := range map[float64]string{0: unknown, 640: "640", 9200: "9.20k", 99_960: "100k", 999_700: "1.00M"} {
		assert.Equal(t, want, Count(n))
	}
}

func TestComparisonHasBothSidesOfEachFigure(t *testing.T) {
	pair := Pair{"x", measure.Sample{Rate: 1000, CPU: 30, Memory: 4e6}, measure.Sample{Rate: 2000, CPU: 10, Memory: 1e6}}
	lines := strings.Split(Comparison("Case", []Pair{pair}, CPU, Memory), "\n")
	assert.Equal(t, "| x | 1.00k | 2.00k | 2.00× | 30.0 ns | 10.0 ns | 3.00× | 4.00 MB | 1.00 MB |", lines[2])
	for _, line := range lines[:2] {
		assert.Equal(t, 10, strings.Count(line, "|"))
	}
}
