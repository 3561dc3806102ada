package rpcserver

import (
	"bufio"
	"encoding/binary"
	"net"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"example.com/millrace/internal/rpc/link"
)

// The Avro client of Flume 1.9 runs Java's TLS under Netty 3, which fails a TLS 1.3
// handshake if the encrypted records arrive together with the server's hello. Java
// responds to that hello with a change_cipher_spec record, so the rest waits for one.

const (
	recordHeaderSize = 5
	// statusRequestV2 is an obsolete extension that only Java still sends.
	statusRequestV2 = 17
	// helloTimeout bounds the wait for a client that does not respond to the hello.
	helloTimeout = 250 * time.Millisecond
)

func recordSize(header []byte) int {
	return recordHeaderSize + int(binary.BigEndian.Uint16(header[3:]))
}

// isJavaHello reports whether in begins with the hello of Java's TLS. It consumes nothing.
func isJavaHello(in *bufio.Reader) bool {
	header, err := in.Peek(recordHeaderSize)
	if err != nil {
		return false
	}
	record, _ := in.Peek(min(recordSize(header), in.Size())) // the handshake reports any error
	const typeLengthVersionRandom = 1 + 3 + 2 + 32
	var skipped, extensions cryptobyte.String
	s := cryptobyte.String(record)
	if !s.Skip(recordHeaderSize+typeLengthVersionRandom) ||
		!s.ReadUint8LengthPrefixed(&skipped) || // session
		!s.ReadUint16LengthPrefixed(&skipped) || // suites
		!s.ReadUint8LengthPrefixed(&skipped) || // compression
		!s.ReadUint16LengthPrefixed(&extensions) {
		return false
	}
	for kind := uint16(0); extensions.ReadUint16(&kind) && extensions.ReadUint16LengthPrefixed(&skipped); {
		if kind == statusRequestV2 {
			return true
		}
	}
	return false
}

// A helloFirst is the connection under a TLS server. It sends a TLS 1.3 hello separately
// from the records that follow.
type helloFirst struct {
	net.Conn
	link *link.Conn
	in   *bufio.Reader // what Conn reads from
	done bool
}

func (h *helloFirst) Write(p []byte) (int, error) {
	if h.done || len(p) < recordHeaderSize {
		return h.Conn.Write(p)
	}
	h.done = true
	// Before TLS 1.3, more of the handshake follows in plain text.
	hello := recordSize(p)
	if hello >= len(p) || p[hello] == tlsHandshake {
		return h.Conn.Write(p)
	}
	if n, err := h.Conn.Write(p[:hello]); err != nil {
		return n, err
	}
	limit := h.link.Limit()
	h.link.SetLimit(time.Now().Add(min(helloTimeout, time.Until(limit))))
	_, _ = h.in.Peek(1) // flushes the hello; a persistent error recurs in the next write
	h.link.SetLimit(limit)
	n, err := h.Conn.Write(p[hello:])
	return hello + n, err
}
