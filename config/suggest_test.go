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
