package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/testserver"
)

func TestTheEventIsStored(t *testing.T) {
	agent := testserver.New(t)
	require.NoError(t, run(t.Context(), agent.Addr()))
	require.Equal(t, []event.Event{event.NewText("hello, Flume", map[string]string{"app": "hello"})}, agent.Events())
}
