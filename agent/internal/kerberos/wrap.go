package kerberos

import (
	"context"
	"encoding/binary"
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

// A Wrapper makes the initiator's wrap tokens of one GSSAPI context, as in RFC 4121.
type Wrapper struct {
	key      types.EncryptionKey
	sequence uint64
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
		return &Wrapper{key: key}, nil
	}, backoff.WithContext(delays, ctx))
}

// Wrap returns a token that holds message, signed and perhaps encrypted.
func (w *Wrapper) Wrap(message []byte, encrypt bool) ([]byte, error) {
	cipher, err := crypto.GetEtype(w.key.KeyType)
	if err != nil {
		return nil, err
	}
	w.sequence++ // the reply to the offer of protection had number 0
	if !encrypt {
		token := gssapi.WrapToken{EC: uint16(cipher.GetHMACBitLength() / 8), SndSeqNum: w.sequence, Payload: message}
		if err := token.SetCheckSum(w.key, keyusage.GSSAPI_INITIATOR_SEAL); err != nil {
			return nil, err
		}
		return token.Marshal()
	}
	// The library cannot make this form. The header has no filler and no rotation.
	const sealed = 0x02
	header := binary.BigEndian.AppendUint64([]byte{0x05, 0x04, sealed, gssapi.FillerByte, 0, 0, 0, 0}, w.sequence)
	_, encrypted, err := cipher.EncryptMessage(w.key.KeyValue, slices.Concat(message, header), keyusage.GSSAPI_INITIATOR_SEAL)
	return append(header, encrypted...), err
}
