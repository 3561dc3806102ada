package producer_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/filesys/ownertest"
	"example.com/millrace/producer"
)

func TestRootDoesNotOpenAnotherUsersSpool(t *testing.T) {
	client := clientFunc(func(context.Context, []event.Event) error { return nil })
	config := producer.Config{SpoolDir: t.TempDir()}
	p, err := producer.Open(client, config)
	require.NoError(t, err)
	require.NoError(t, p.Close(t.Context()))

	ownertest.GiveAway(t, filepath.Join(config.SpoolDir, "lock"))
	_, err = producer.Open(client, config)
	require.ErrorIs(t, err, producer.ErrSpool)
	require.ErrorContains(t, err, ownertest.Refusal)
}
