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

// dialNode returns a session that has one call in progress, and the two ends of its connection.
func dialNode(t *testing.T) (s *session, client, node net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	c := &cluster{}
	t.Cleanup(c.disconnect)
	s, err = c.acquire()
	require.NoError(t, err)
	client, err = s.dial(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	node, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { node.Close() })
	require.NoError(t, node.SetDeadline(time.Now().Add(time.Minute)))
	return s, client, node
}

func TestADataNodeCanStillAcknowledgeAfterTheClientHasClosed(t *testing.T) {
	s, client, node := dialNode(t)
	s.retired = true
	_, err := io.WriteString(node, "unread acknowledgement")
	require.NoError(t, err)
	_, err = io.WriteString(client, "packet")
	require.NoError(t, err)
	require.NoError(t, client.Close())
	s.addRefs(-1, -1) // the call has ended, so only the socket needs the session

	received, err := io.ReadAll(node)
	require.NoError(t, err)
	assert.Equal(t, "packet", string(received))
	// After a failure in its pipeline, a DataNode repeats the error until it closes.
	_, err = node.Write(make([]byte, moreThanSocketsHold))
	assert.NoError(t, err)
}

func TestClosingDoesNotAlwaysWaitForTheNode(t *testing.T) {
	for name, closeClient := range map[string]func(net.Conn){
		"the deadline has passed": func(client net.Conn) {
			require.NoError(t, client.SetDeadline(time.Now()))
			client.Close()
		},
		"the node is too slow": func(client net.Conn) {
			closeGracefully(client.(*socket).Conn.(*net.TCPConn), time.Millisecond)
		},
	} {
		_, client, node := dialNode(t)
		closeClient(client)
		_, err := node.Write(make([]byte, moreThanSocketsHold))
		assert.Error(t, err, name)
	}
}
