package rpcserver

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"example.com/millrace/avro"
	"example.com/millrace/internal/rpc/link"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/tlsconfig"
	"example.com/millrace/internal/rpc/wire"
)

// The first byte of a TLS stream.
const tlsHandshake = 0x16

// tlsAlert is a fatal "unexpected message", which shows a plain-text peer that
// the port speaks TLS.
var tlsAlert = []byte{0x15, 3, 3, 0, 2, 2, 10}

// saslStart begins the message in which a Thrift client names the mechanism GSSAPI.
const saslStart = "\x01\x00\x00\x00\x06"

// The fifth byte tells the protocols apart. Thrift's follows the frame's
// length, and Avro's is the top of its count of pieces.
const protocolByteOffset = 4

var codecByProtocolByte = map[byte]wire.Codec{
	0x82: thriftcodec.Compact,
	0x80: thriftcodec.Binary,
	0x00: avro.Codec{},
}

// detect adds the layers that the peer uses, each at most once and in the
// peer's order, and returns the protocol inside them.
func (c *conn) detect() (wire.Codec, error) {
	for {
		if err := c.waitForMessage(); err != nil {
			return nil, err
		}
		first, err := c.link.Reader().Peek(1)
		switch {
		case err != nil:
		case first[0] == tlsHandshake && c.peer.TLS == nil:
			err = c.startTLS()
		case first[0] == link.ZlibMagic && !c.peer.Deflate:
			// Responses are too short to justify a megabyte for a compressor.
			c.peer.Deflate, err = true, c.link.StartDeflate(0)
		case !c.authenticateBy.IsZero():
			err = c.authenticate()
		default:
			return c.detectCodec()
		}
		if err != nil {
			return nil, err
		}
	}
}

func (c *conn) startTLS() error {
	config, limit := c.server.TLSConfig, c.server.limits.HandshakeTimeout
	if config == nil {
		// Any text makes the peer's TLS library say what is wrong.
		if c.link.Queue([]byte("this port does not speak TLS\n")) == nil {
			_ = c.link.Flush() // best effort
		}
		return errors.New("the peer speaks TLS, and this server has no certificate")
	}
	c.link.SetLimit(time.Now().Add(limit))
	role := tls.Server
	if in := c.link.Reader(); !c.peer.Deflate && isJavaHello(in) {
		role = func(below net.Conn, config *tls.Config) *tls.Conn {
			return tls.Server(&helloFirst{Conn: below, link: c.link, in: in}, config)
		}
	}
	conn, err := c.link.StartTLS(role, config)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errTooSlow("for a TLS handshake", limit)
	case err != nil:
		return fmt.Errorf("TLS handshake: %w", tlsconfig.Explain(err))
	}
	state := conn.ConnectionState()
	c.peer.TLS = &state
	return nil
}

func (c *conn) detectCodec() (wire.Codec, error) {
	in := c.link.Reader()
	start, err := in.Peek(protocolByteOffset + 1)
	if err != nil {
		return nil, fmt.Errorf("detecting the protocol, after receiving %s: %w", wire.Quote(start), c.explain(err))
	}
	codec := codecByProtocolByte[start[protocolByteOffset]]
	if start[protocolByteOffset] == 0 && isUnversionedThrift(in) {
		codec = thriftcodec.Binary
	}
	switch {
	case string(start) == saslStart:
		return nil, errors.New("the peer started SASL authentication, as with kerberos = true, but this server is not configured for it")
	case codec == nil:
		const shown = 16 // enough to recognise, too little to hold a secret
		start, _ = in.Peek(min(in.Buffered(), shown))
		return nil, fmt.Errorf("the peer sent %s, which is neither Avro nor Thrift RPC: "+
			"it may be an HTTP, syslog or netcat client", wire.Quote(start))
	case c.server.TLSConfig != nil && c.peer.TLS == nil:
		return nil, c.refusePlainText("the peer speaks " + codec.String())
	default:
		return codec, nil
	}
}

func (c *conn) refusePlainText(what string) error {
	_, _ = c.socket.Write(tlsAlert) // best effort
	return fmt.Errorf("%s in plain text, and this server requires TLS", what)
}

// isUnversionedThrift recognises the binary encoding of old clients, which Flume
// accepts. A call begins with its method's name, where Avro would have the length
// of a first piece, and those letters would claim 1.6 GB.
func isUnversionedThrift(in *bufio.Reader) bool {
	const nameOffset, name = 8, "appe"
	// A message with no pieces ends here, so waiting for more would hang.
	if start, err := in.Peek(nameOffset); err != nil || start[nameOffset-1] == 0 {
		return false
	}
	start, err := in.Peek(nameOffset + len(name))
	return err == nil && string(start[nameOffset:]) == name
}
