package hdfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// A protection is a level of SASL's quality of protection, or 0 for none.
type protection int

const (
	authentication protection = iota + 1
	integrity
	privacy
)

var protectionNames = []string{"none", "authentication", "integrity", "privacy"}

func (p protection) String() string { return protectionNames[p] }

// minProtection returns the weakest level that a property lists, or 0 if it is not set.
func (c siteConf) minProtection(name string) (minimum protection, err error) {
	for _, word := range c.list(name) {
		p := protection(slices.Index(protectionNames, strings.ToLower(word)))
		if p < authentication {
			return 0, fmt.Errorf("%s in Hadoop's configuration has %q, but must be one of %s", name, word, strings.Join(protectionNames[authentication:], ", "))
		}
		if minimum == 0 || p < minimum {
			minimum = p
		}
	}
	return minimum, nil
}

// Fields and states of Hadoop's RpcResponseHeaderProto and RpcSaslProto.
const (
	fieldCallID    = 1
	fieldSASLState = 2
	fieldSASLToken = 3

	saslSuccess   = 0
	saslInitiate  = 2
	saslChallenge = 3
	saslWrap      = 5
)

// A wrapper signs or encrypts the messages of one GSSAPI context.
type wrapper interface {
	Wrap(message []byte, encrypt bool) ([]byte, error)
}

// A protectedConn is a connection to a NameNode on which the HDFS client logs in with
// Kerberos. By itself the client accepts whatever protection the NameNode offers, and
// then applies it to responses only. A protectedConn rejects any level below
// hadoop.rpc.protection, and protects the requests too.
//
// The client writes each packet in one call, and never reads and writes at once.
type protectedConn struct {
	net.Conn
	minimum protection
	// join returns a wrapper for the GSSAPI context that the client began with initialToken.
	join func(initialToken []byte) (wrapper, error)

	initialToken []byte
	saslHeader   []byte // of the client's own SASL requests
	agreed       protection
	loggedIn     bool
	wrapper      wrapper // set at the login, if agreed needs one
	packet       bytes.Buffer
}

func (c *protectedConn) Write(packet []byte) (int, error) {
	if c.wrapper != nil {
		return c.writeWrapped(packet)
	}
	if !c.loggedIn && !bytes.HasPrefix(packet, []byte("hrpc")) {
		header, body := splitPacket(packet)
		c.saslHeader = bytes.Clone(header)
		if state, token := parseSASL(body); state == saslInitiate {
			c.initialToken = bytes.Clone(token)
		}
	}
	return c.Conn.Write(packet)
}

func (c *protectedConn) writeWrapped(packet []byte) (int, error) {
	token, err := c.wrapper.Wrap(packet, c.agreed == privacy)
	if err != nil {
		return 0, err
	}
	if _, err := c.Conn.Write(saslPacket(c.saslHeader, saslWrap, token)); err != nil {
		return 0, err
	}
	return len(packet), nil
}

func (c *protectedConn) Read(p []byte) (int, error) {
	if c.packet.Len() == 0 {
		if c.loggedIn && c.wrapper == nil {
			return c.Conn.Read(p)
		}
		if err := c.readPacket(); err != nil {
			c.packet.Reset()
			return 0, err
		}
	}
	return c.packet.Read(p)
}

func (c *protectedConn) readPacket() error {
	if _, err := io.CopyN(&c.packet, c.Conn, lengthSize); err != nil {
		return err
	}
	if _, err := io.CopyN(&c.packet, c.Conn, int64(binary.BigEndian.Uint32(c.packet.Bytes()))); err != nil {
		return err
	}
	header, body := splitPacket(c.packet.Bytes())
	if c.loggedIn {
		// SASL's own packets and fatal errors have negative ids.
		if id, _ := protoField(header, fieldCallID); int32(id) >= 0 {
			return fmt.Errorf("the NameNode negotiated %v, but sent an unprotected response", c.agreed)
		}
		return nil
	}
	switch state, token := parseSASL(body); {
	case state == saslChallenge:
		return c.agree(token)
	case state == saslSuccess && c.agreed != 0:
		if c.agreed != authentication {
			wrapper, err := c.join(c.initialToken)
			if err != nil {
				return err
			}
			c.wrapper = wrapper
		}
		c.loggedIn = true
	}
	return nil
}

// agree reads the protections that a NameNode offers. The client checks the offer's
// signature and echoes the offer, and the NameNode then picks its strongest level.
func (c *protectedConn) agree(offer []byte) error {
	const tokenHeaderSize = 16 // RFC 4121, 4.2.6.2
	if len(offer) <= tokenHeaderSize {
		return errors.New("the NameNode's SASL message that lists its protection levels is malformed")
	}
	strongest := protection(bits.Len8(offer[tokenHeaderSize] & 0b111)) // one bit for each level
	if strongest < max(c.minimum, authentication) {
		return fmt.Errorf("the NameNode offers only the protection %q, but %s requires %q", strongest, propertyRPCProtection, c.minimum)
	}
	c.agreed = strongest
	return nil
}

// A packet is a 4-byte length, followed by length-prefixed messages.
const lengthSize = 4

func splitPacket(packet []byte) (header, body []byte) {
	messages := packet[min(lengthSize, len(packet)):]
	header, n := protowire.ConsumeBytes(messages)
	if n >= 0 {
		body, _ = protowire.ConsumeBytes(messages[n:])
	}
	return header, body
}

func saslPacket(header []byte, state uint64, token []byte) []byte {
	body := protowire.AppendVarint(protowire.AppendTag(nil, fieldSASLState, protowire.VarintType), state)
	body = protowire.AppendBytes(protowire.AppendTag(body, fieldSASLToken, protowire.BytesType), token)
	messages := protowire.AppendBytes(protowire.AppendBytes(nil, header), body)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(messages))), messages...)
}

func parseSASL(message []byte) (state uint64, token []byte) {
	state, _ = protoField(message, fieldSASLState)
	_, token = protoField(message, fieldSASLToken)
	return state, token
}

// protoField returns a field's value as a number or as bytes, whichever it is. The
// client's generated types are internal, so they cannot be used here. Malformed messages
// need no error, because the client rejects them itself.
func protoField(message []byte, field protowire.Number) (number uint64, data []byte) {
	for {
		found, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return number, data
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		switch {
		case found == field && kind == protowire.VarintType:
			number, _ = protowire.ConsumeVarint(message[tagSize:])
		case found == field && kind == protowire.BytesType:
			data, _ = protowire.ConsumeBytes(message[tagSize:])
		}
		message = message[size:]
	}
}
