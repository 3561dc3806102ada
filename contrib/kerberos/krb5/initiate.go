package krb5

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// An Initiator is the client's end of a context that the server has yet to confirm.
type Initiator struct {
	// Token is for the server.
	Token []byte

	sessionKey    types.EncryptionKey
	authenticator types.Authenticator
}

// Initiate begins a context in which the server must prove its identity too.
func (t *Ticket) Initiate() (*Initiator, error) {
	return t.initiate(gssapi.ContextFlagMutual | gssapi.ContextFlagSequence | gssapi.ContextFlagInteg)
}

func (t *Ticket) initiate(contextFlags uint32) (*Initiator, error) {
	authenticator, err := types.NewAuthenticator(t.clientRealm, t.client)
	if err != nil {
		return nil, err
	}
	// With a key of its own, no token of this context is valid in another of the same ticket.
	if err := authenticator.GenerateSeqNumberAndSubKey(t.sessionKey.KeyType, len(t.sessionKey.KeyValue)); err != nil {
		return nil, err
	}
	checksum := make([]byte, flagsOffset)
	checksum[0] = bindingsSize
	authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: binary.LittleEndian.AppendUint32(checksum, contextFlags)}
	request, err := messages.NewAPReq(t.ticket, t.sessionKey, authenticator)
	if err != nil {
		return nil, err
	}
	if contextFlags&gssapi.ContextFlagMutual != 0 {
		types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	}
	message, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	token, err := makeToken(requestToken, message)
	return &Initiator{Token: token, sessionKey: t.sessionKey, authenticator: authenticator}, err
}

// Finish checks the server's reply, which only the holder of the service's key can make.
func (i *Initiator) Finish(token []byte) (*Wrapper, error) {
	reply, err := i.decrypt(token)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the server did not prove its identity: %w", err)
	case reply.CTime.Unix() != i.authenticator.CTime.Unix() || reply.Cusec != i.authenticator.Cusec:
		return nil, errors.New("the server did not prove its identity: its reply is to another request")
	case len(reply.Subkey.KeyValue) > 0:
		return newWrapper(reply.Subkey, acceptorSubkey, i.authenticator.SeqNumber)
	default:
		return newWrapper(i.authenticator.SubKey, 0, i.authenticator.SeqNumber)
	}
}

func (i *Initiator) decrypt(token []byte) (part messages.EncAPRepPart, err error) {
	defer recoverMalformed(&err)
	message, err := parseToken(replyToken, token)
	if err != nil {
		return part, err
	}
	var reply messages.APRep
	if err := reply.Unmarshal(message); err != nil {
		return part, err
	}
	plain, err := crypto.DecryptEncPart(reply.EncPart, i.sessionKey, keyusage.AP_REP_ENCPART)
	if err == nil {
		err = part.Unmarshal(plain)
	}
	return part, err
}
