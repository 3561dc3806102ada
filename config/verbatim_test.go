package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

func TestAVerbatimKeyKeepsPunctuationAndWhiteSpaceWithoutAWarning(t *testing.T) {
	for _, value := range []string{`"a" + "b"`, "all(x, # > 1)", "\t"} {
		var got string
		warnings, err := config.Bind(config.Properties{"k": value}, []config.Key{config.String(&got, "k", "").Verbatim()})
		require.NoError(t, err)
		assert.Empty(t, warnings)
		assert.Equal(t, value, got)
	}
}
