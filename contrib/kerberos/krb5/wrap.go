package krb5

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"example.com/millrace/internal/pace"
)

// maxClockLag is how long Join waits for a ticket to become valid by this machine's
// clock. The library does not return the session key before then.
const maxClockLag = 20 * time.Second

// The flags of a wrap token.
const (
	sentByAcceptor = 1 << iota
	sealed
	acceptorSubkey
)

// A Wrapper makes and checks the wrap tokens of one end of a GSSAPI context, as in RFC 4121.
type Wrapper struct {
	key      types.EncryptionKey
	flags    byte   // of the tokens that it makes
	sequence uint64 // of the next one
}

// Join returns the Wrapper of a context that a library has begun with initialToken,
// from a ticket that it got through c.
func Join(ctx context.Context, c *client.Client, initialToken []byte) (*Wrapper, error) {
	var token spnego.KRB5Token
	if err := token.Unmarshal(initialToken); err != nil {
		return nil, err
	}
	service := token.APReq.Ticket.SName.PrincipalNameString()
	delays := pace.Jittered(50*time.Millisecond, time.Second)
	delays.MaxElapsedTime = maxClockLag
	return backoff.RetryWithData(func() (*Wrapper, error) {
		_, key, valid := c.GetCachedTicket(service)
		if !valid {
			return nil, fmt.Errorf("the ticket for %s is not valid now: check that this machine's clock agrees with the KDC's", service)
		}
		return &Wrapper{key: key, sequence: 1}, nil // the reply to the offer of protection had number 0
	}, backoff.WithContext(delays, ctx))
}

// Wrap returns a token that holds message, signed and perhaps encrypted.
func (w *Wrapper) Wrap(message []byte, encrypt bool) ([]byte, error) {
	cipher, err := crypto.GetEtype(w.key.KeyType)
	if err != nil {
		return nil, err
	}
	sequence := w.sequence
	w.sequence++
	if !encrypt {
		token := gssapi.WrapToken{Flags: w.flags, EC: uint16(cipher.GetHMACBitLength() / 8), SndSeqNum: sequence, Payload: message}
		if err := token.SetCheckSum(w.key, keyUsage(w.flags)); err != nil {
			return nil, err
		}
		return token.Marshal()
	}
	// The library cannot make this form. The header has no filler and no rotation.
	header := binary.BigEndian.AppendUint64([]byte{0x05, 0x04, w.flags | sealed, gssapi.FillerByte, 0, 0, 0, 0}, sequence)
	_, encrypted, err := cipher.EncryptMessage(w.key.KeyValue, slices.Concat(message, header), keyUsage(w.flags))
	return append(header, encrypted...), err
}

// Unwrap returns the message in a token that the other end has signed but not encrypted.
// It does not check the sequence number, so it suits only a context's first token.
func (w *Wrapper) Unwrap(raw []byte) ([]byte, error) {
	var token gssapi.WrapToken
	if err := token.Unmarshal(undoRotation(raw), w.flags&sentByAcceptor == 0); err != nil {
		return nil, fmt.Errorf("a wrap token is malformed: %w", err)
	}
	// The library's error has the right signature in it.
	if valid, _ := token.Verify(w.key, keyUsage(token.Flags)); !valid {
		return nil, errors.New("a wrap token has a wrong signature")
	}
	return token.Payload, nil
}

// undoRotation moves back the bytes that Windows moves from a token's end to just after its header.
func undoRotation(token []byte) []byte {
	if len(token) <= gssapi.HdrLen {
		return token
	}
	header, data := token[:gssapi.HdrLen], token[gssapi.HdrLen:]
	count := int(binary.BigEndian.Uint16(header[6:])) % len(data)
	return slices.Concat(header, data[count:], data[:count])
}

func keyUsage(flags byte) uint32 {
	if flags&sentByAcceptor != 0 {
		return keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	return keyusage.GSSAPI_INITIATOR_SEAL
}
