package hdfs

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
)

// A scriptedConn gives what a NameNode would send, and keeps what it is sent.
type scriptedConn struct {
	net.Conn
	incoming io.Reader
	sent     bytes.Buffer
}

func (c *scriptedConn) Read(p []byte) (int, error)  { return c.incoming.Read(p) }
func (c *scriptedConn) Write(p []byte) (int, error) { return c.sent.Write(p) }

type labelWrapper struct{}

func (labelWrapper) Wrap(message []byte, encrypt bool) ([]byte, error) {
	return fmt.Appendf(nil, "%s, encrypted: %t", message, encrypt), nil
}

func protect(minimum protection, incoming []byte) (*protectedConn, *scriptedConn) {
	raw := &scriptedConn{incoming: bytes.NewReader(incoming)}
	join := func([]byte) (wrapper, error) { return labelWrapper{}, nil }
	return &protectedConn{Conn: raw, minimum: minimum, join: join}, raw
}

func responseHeader(callID int32) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, fieldCallID, protowire.VarintType), uint64(uint32(callID)))
}

// The bits with which a NameNode offers each level, from RFC 4752.
const (
	offerAuthentication byte = 1 << iota
	offerIntegrity
	offerPrivacy
)

func handshake(offered byte) []byte {
	offer := append(make([]byte, 16), offered, 1, 0, 0)
	return append(saslPacket(responseHeader(-33), saslChallenge, offer), saslPacket(responseHeader(-33), saslSuccess, nil)...)
}

func TestRequestsGetTheStrongestProtectionThatIsOffered(t *testing.T) {
	for offered, want := range map[byte][]byte{
		offerAuthentication:                  []byte("request"),
		offerAuthentication | offerIntegrity: saslPacket([]byte("header"), saslWrap, []byte("request, encrypted: false")),
		offerAuthentication | offerPrivacy:   saslPacket([]byte("header"), saslWrap, []byte("request, encrypted: true")),
	} {
		conn, raw := protect(authentication, handshake(offered))
		_, err := conn.Write(saslPacket([]byte("header"), saslInitiate, []byte("ticket")))
		require.NoError(t, err)
		got, err := io.ReadAll(conn)
		require.NoError(t, err)
		assert.Equal(t, handshake(offered), got)

		raw.sent.Reset()
		_, err = conn.Write([]byte("request"))
		require.NoError(t, err)
		assert.Equal(t, want, raw.sent.Bytes())
	}
}

func TestLessProtectionThanIsAskedForIsRefused(t *testing.T) {
	for _, tc := range []struct {
		minimum  protection
		incoming []byte
		says     string
	}{
		{privacy, handshake(offerAuthentication | offerIntegrity), `offers only the protection "integrity", but hadoop.rpc.protection requires "privacy"`},
		{integrity, handshake(offerAuthentication), `offers only the protection "authentication"`},
		{0, handshake(0), `"none"`},
		{privacy, append(handshake(offerPrivacy), saslPacket(responseHeader(1), 0, nil)...), "unprotected response"},
	} {
		conn, _ := protect(tc.minimum, tc.incoming)
		_, err := io.ReadAll(conn)
		assert.ErrorContains(t, err, tc.says)
	}
}

func TestAListOfProtectionsAsksForItsWeakest(t *testing.T) {
	minimum, err := siteConf{"p": "Privacy, integrity"}.minProtection("p")
	require.NoError(t, err)
	assert.Equal(t, integrity, minimum)
}

func FuzzProtectedConn(f *testing.F) {
	f.Add(handshake(offerPrivacy))
	f.Add(handshake(offerAuthentication))
	f.Fuzz(func(t *testing.T, incoming []byte) {
		conn, _ := protect(privacy, incoming)
		got, _ := io.ReadAll(conn)
		assert.True(t, bytes.HasPrefix(incoming, got))
		assert.Equal(t, conn.loggedIn, conn.wrapper != nil)
	})
}
