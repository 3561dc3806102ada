package source

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

func TestDatagramsThatTheKernelDropsAreCounted(t *testing.T) {
	r, err := build(t, "syslogudp", nil)
	require.NoError(t, err)
	s := r.source.(*syslogUDP)
	require.NoError(t, s.Open(t.Context()))
	defer func() { assert.NoError(t, s.Close(t.Context())) }()
	require.NoError(t, s.socket.SetReadBuffer(1))
	conn, err := net.Dial("udp", s.socket.LocalAddr().String())
	require.NoError(t, err)
	defer conn.Close()

	const sent = 100
	for range sent {
		r.send(conn, "<13>- h a")
	}
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- s.Run(ctx, r) }()
	r.await(func() bool { return len(r.events()) > 0 })
	stop()
	require.NoError(t, <-result)
	assert.Positive(t, r.figure("KernelDropCount"))
	assert.EqualValues(t, sent-len(r.events()), r.figure("KernelDropCount"))
	assert.Equal(t, []component.Loss{{Reason: lossKernelDropped, Events: r.figure("KernelDropCount")}}, r.losses())
}
