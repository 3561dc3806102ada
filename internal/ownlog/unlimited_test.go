package ownlog_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/ownlog"
)

func TestUnlimitedDropsNothingAndKeepsAttributes(t *testing.T) {
	var out strings.Builder
	limited := ownlog.NewLimited(ownlog.NewLimited(slog.New(slog.NewTextHandler(&out, nil)))).With("sink", "k1")
	log := ownlog.Unlimited(limited)
	for range 100 {
		log.Info("same")
	}
	require.Equal(t, 100, strings.Count(out.String(), "msg=same sink=k1\n"))
}
