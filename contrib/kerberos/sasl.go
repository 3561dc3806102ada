package kerberos

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"example.com/millrace/internal/rpc/wire"
)

// A status begins each message of Thrift's SASL handshake. A 4-byte length and the payload follow.
type status byte

const (
	statusStart status = iota + 1
	statusOK
	statusBad   // understood, and refused
	statusError // not understood
	statusComplete
)

const (
	mechanism  = "GSSAPI"
	headerSize = 5
	// maxPayload is twice the largest token of Active Directory, whose tickets list the user's groups.
	maxPayload = 128 << 10
)

// The last two tokens agree on a security layer (RFC 4752). Each holds a byte of layers, and
// 3 bytes for the size of their messages. Flume has no layer, and without one the calls that
// follow are framed as they are without SASL.
const (
	noLayer        = 1
	layerTokenSize = 4
)

var (
	errNotSASL = errors.New("the peer does not speak SASL: set kerberos = true on both sides")
	errRefused = errors.New("the peer refused the SASL handshake")
	errClosed  = errors.New("the peer closed the connection during the handshake")
)

func writeMessage(w io.Writer, s status, payload []byte) error {
	header := binary.BigEndian.AppendUint32([]byte{byte(s)}, uint32(len(payload)))
	_, err := w.Write(append(header, payload...))
	return err
}

// readMessage reads one message and nothing after it. The peer's refusal is an error.
func readMessage(r io.Reader) (status, []byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, explainEOF(err)
	}
	s, size := status(header[0]), binary.BigEndian.Uint32(header[1:])
	switch {
	case s < statusStart || s > statusComplete:
		return 0, nil, errNotSASL
	case size > maxPayload:
		return 0, nil, &wire.LimitError{What: "bytes in a SASL message", Limit: maxPayload}
	}
	// The peer chose size, so memory follows only what arrives.
	payload, err := io.ReadAll(io.LimitReader(r, int64(size)))
	switch {
	case err != nil:
		return 0, nil, explainEOF(err)
	case len(payload) < int(size):
		return 0, nil, errClosed
	case s == statusBad || s == statusError:
		return 0, nil, fmt.Errorf("%w: %s", errRefused, wire.Quote(payload))
	}
	return s, payload, nil
}

func explainEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errClosed
	}
	return err
}

// exchange sends a token and returns the peer's next.
func exchange(conn io.ReadWriter, token []byte) ([]byte, error) {
	if err := writeMessage(conn, statusOK, token); err != nil {
		return nil, err
	}
	_, token, err := readMessage(conn)
	return token, err
}

func checkLayers(message []byte) error {
	if len(message) < layerTokenSize || message[0]&noLayer == 0 {
		return errors.New("the peer requires SASL's integrity or privacy, which Flume does not use: protect the events with ssl")
	}
	return nil
}
