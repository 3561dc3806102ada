package krb5

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"example.com/millrace/internal/rpc/wire"
)

// ErrOwnKeytab marks a failure that is the server's, whose details are not for the client.
var ErrOwnKeytab = errors.New("the server cannot use its keytab")

// Accepted is the server's end of a GSSAPI context.
type Accepted struct {
	*Wrapper
	// Client is the whole principal that the KDC vouches for.
	Client string
	// Reply is for the client. It is nil if the client did not ask the server to prove
	// its identity, as Java's does not.
	Reply []byte
}

// Accept checks the token with which a client at peer begins a context with this login.
// It needs no KDC. It reads the keytab again, since keys are rotated.
func (l *Login) Accept(token []byte, peer net.Addr) (_ *Accepted, err error) {
	defer recoverMalformed(&err)
	request, err := l.verify(token, peer)
	if err != nil {
		return nil, err
	}
	ticket, authenticator := request.Ticket.DecryptedEncPart, request.Authenticator
	if authenticator.Cksum.CksumType != chksumtype.GSSAPI || len(authenticator.Cksum.Checksum) <= flagsOffset {
		return nil, errors.New("the request is not for GSSAPI")
	}
	if err := seenRequests.add(request.EncryptedAuthenticator.Cipher, l.config.LibDefaults.Clockskew); err != nil {
		return nil, err
	}
	key := ticket.Key
	if len(authenticator.SubKey.KeyValue) > 0 {
		key = authenticator.SubKey
	}
	// The realm is the ticket's: the client writes the authenticator's, and the library does not compare them.
	a := &Accepted{Client: ticket.CName.PrincipalNameString() + "@" + ticket.CRealm}
	if a.Wrapper, err = newWrapper(key, sentByAcceptor, authenticator.SeqNumber); err != nil {
		return nil, err
	}
	if authenticator.Cksum.Checksum[flagsOffset]&gssapi.ContextFlagMutual != 0 {
		a.Reply, err = makeReply(authenticator, ticket.Key)
	}
	return a, err
}

// verify returns the request in token, decrypted.
func (l *Login) verify(token []byte, peer net.Addr) (*messages.APReq, error) {
	message, err := parseToken(requestToken, token)
	if err != nil {
		return nil, err
	}
	var request messages.APReq
	if request.Unmarshal(message) != nil {
		return nil, errMalformed
	}
	// A keytab often holds other services' keys too. Active Directory ignores letter case.
	if service := request.Ticket.SName.PrincipalNameString() + "@" + request.Ticket.Realm; !strings.EqualFold(service, l.String()) {
		return nil, fmt.Errorf("the ticket is for %s, but the server is %s", wire.Quote(service), l)
	}
	keys, err := readKeytab(l.keytabPath)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrOwnKeytab, err)
	}
	own := types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, l.name)
	request.Ticket.Realm = l.realm
	address, _ := types.GetHostAddress(fmt.Sprint(peer)) // matters only for the rare ticket that lists addresses
	if valid, err := request.Verify(keys, l.config.LibDefaults.Clockskew, address, &own); !valid {
		return nil, fmt.Errorf("the ticket is not valid: %w", err)
	}
	return &request, nil
}

// makeReply returns the token that proves the server's identity. The library can only read one.
func makeReply(to types.Authenticator, sessionKey types.EncryptionKey) ([]byte, error) {
	part, err := asn1.Marshal(messages.EncAPRepPart{CTime: to.CTime, Cusec: to.Cusec, SequenceNumber: to.SeqNumber})
	if err != nil {
		return nil, err
	}
	encrypted, err := crypto.GetEncryptedData(asn1tools.AddASNAppTag(part, asnAppTag.EncAPRepPart), sessionKey, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, err := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: encrypted})
	if err != nil {
		return nil, err
	}
	return makeToken(replyToken, asn1tools.AddASNAppTag(reply, asnAppTag.APREP))
}
