package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

func TestLocateFindsWhereAByteOfAValueIsWritten(t *testing.T) {
	for text, want := range map[string][2]int{
		"k=@":                               {1, 3},
		"\uFEFF# note\r\n\r\n  k = é @\r\n": {3, 9},
		`k = \\d\u00e9\ud83d\ude00\t@`:      {1, 28},
		"k = a \\\n    b \\\n\t@ c\nx = y":  {3, 2},
		"k = a@\\\n b":                      {1, 6},
		"k = \\\n  @":                       {2, 3},
	} {
		file, err := config.Parse(strings.NewReader(text))
		require.NoError(t, err)
		entry := file.Entries[0]
		line, column := file.Locate(entry.Line, strings.Index(entry.Value, "@"))
		assert.Equal(t, want, [2]int{line, column}, text)
	}
}
