//go:build unix

package link

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAClosedPeerDisturbsAnIdleLink(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	near, err := net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	defer near.Close()
	far, err := l.Accept()
	require.NoError(t, err)

	c := New(near)
	c.SetLimit(time.Now().Add(-time.Second))
	require.False(t, c.Readable())
	far.Close()
	require.Eventually(t, c.Readable, time.Minute, time.Millisecond)
}
