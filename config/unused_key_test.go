package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

func TestAnUnusedKeyWarnsOnceAtEachSpellingThatHasAValue(t *testing.T) {
	warnings, err := config.Bind(
		config.Properties{"Threads": "many # of them", "workers": "2", "empty": "# nothing", "pool.size": "9"},
		[]config.Key{
			config.Unused("threads", "there is no pool", "workers"),
			config.Unused("empty", "it is empty"),
			config.Unused("unset", "it is unset"),
			config.Unused("pool.", "there is no pool"),
		})
	require.NoError(t, err)
	var want []config.Warning
	for _, key := range []string{"Threads", "workers", "pool.size"} {
		want = append(want, config.Warning{Key: key, Message: "has no effect: there is no pool", Kind: config.HarmlessKey})
	}
	require.Equal(t, want, warnings)
}
