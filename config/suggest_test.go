package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

func TestSuggestGuessesOnlyWhenClose(t *testing.T) {
	require.Equal(t, "memory", config.Suggest("Memroy", "file", "memory"))
	require.Empty(t, config.Suggest("kafka", "file", "memory"))
}

func TestAPrefixInCommonMakesNoTwoKeysAlike(t *testing.T) {
	known := []string{"flume.monitoring.type", "flume.monitoring.port"}
	require.Empty(t, config.Suggest("flume.monitoring.ssl", known...))
	require.Equal(t, "flume.monitoring.port", config.Suggest("flume.monitoring.prot", known...))
}
