package krb5

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The kinds of token that set up a context, from RFC 4121, 4.1.
var (
	requestToken = []byte{1, 0}
	replyToken   = []byte{2, 0}
)

// The checksum in a request's authenticator holds the context's flags, little-endian,
// after the length and the hash of the channel bindings.
const (
	bindingsSize = 16
	flagsOffset  = 4 + bindingsSize
)

var errMalformed = errors.New("a Kerberos message is malformed")

// makeToken frames a Kerberos message as in RFC 2743, 3.1.
func makeToken(kind, message []byte) ([]byte, error) {
	mechanism, err := asn1.Marshal(gssapi.OIDKRB5.OID())
	return asn1tools.AddASNAppTag(slices.Concat(mechanism, kind, message), 0), err
}

// parseToken undoes makeToken.
func parseToken(kind, token []byte) (message []byte, err error) {
	var mechanism asn1.ObjectIdentifier
	rest, err := asn1.UnmarshalWithParams(token, &mechanism, "application,explicit,tag:0")
	message, isKind := bytes.CutPrefix(rest, kind)
	if err != nil || !mechanism.Equal(gssapi.OIDKRB5.OID()) || !isKind {
		return nil, errMalformed
	}
	return message, nil
}

// newWrapper refuses the old encryption types, whose wrap tokens have other formats.
func newWrapper(key types.EncryptionKey, flags byte, sequence int64) (*Wrapper, error) {
	switch key.KeyType {
	case etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA1_96,
		etypeID.AES128_CTS_HMAC_SHA256_128, etypeID.AES256_CTS_HMAC_SHA384_192:
		// Some peers encode the upper half of the 32-bit numbers as negative.
		return &Wrapper{key: key, flags: flags, sequence: uint64(uint32(sequence))}, nil
	default:
		return nil, fmt.Errorf("the session key has encryption type %d, and only AES is supported: give both principals AES keys", key.KeyType)
	}
}

// recoverMalformed is deferred where the library reads a peer's message. It panics on
// some, such as one whose ciphertext is shorter than a checksum.
func recoverMalformed(err *error) {
	if recover() != nil {
		*err = errMalformed
	}
}
