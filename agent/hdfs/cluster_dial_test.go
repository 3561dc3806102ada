package hdfs

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const moreThanSocketsHold = 32 << 20

// dialNode returns the two ends of a session's connection.
func dialNode(t *testing.T) (client, node net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	s := &session{ctx: t.Context()}
	client, err = s.dial(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	node, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { node.Close() })
	require.NoError(t, node.SetDeadline(time.Now().Add(time.Minute)))
	return client, node
}

func TestADataNodeCanStillAcknowledgeAfterTheClientHasClosed(t *testing.T) {
	client, node := dialNode(t)
	_, err := io.WriteString(node, "unread acknowledgement")
	require.NoError(t, err)
	_, err = io.WriteString(client, "packet")
	require.NoError(t, err)
	require.NoError(t, client.Close())

	received, err := io.ReadAll(node)
	require.NoError(t, err)
	assert.Equal(t, "packet", string(received))
	// After a failure in its pipeline, a DataNode repeats the error until it closes.
	_, err = node.Write(make([]byte, moreThanSocketsHold))
	assert.NoError(t, err)
}

func TestClosingAfterTheDeadlineReadsNothingMore(t *testing.T) {
	client, node := dialNode(t)
	require.NoError(t, client.SetDeadline(time.Now()))
	require.NoError(t, client.Close())
	_, err := node.Write(make([]byte, moreThanSocketsHold))
	assert.Error(t, err)
}
