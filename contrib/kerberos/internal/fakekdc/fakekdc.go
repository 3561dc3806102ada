// Package fakekdc issues Kerberos tickets on loopback, so that tests and examples need
// only Go. It asks for no proof of identity. The tests in test/interop use MIT's KDC.
package fakekdc

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Realm is the realm of every principal.
const Realm = "EXAMPLE.COM"

const keyType = etypeID.AES128_CTS_HMAC_SHA1_96

// A KDC serves one realm. Its methods panic if the machine fails them.
type KDC struct {
	// Conf is the path of a krb5.conf, and Keytab that of a file with every principal's key.
	Conf, Keytab string
	// Issued counts the tickets for services.
	Issued atomic.Int64

	names    []string
	keys     atomic.Pointer[keytab.Keytab]
	listener net.Listener
	serving  sync.WaitGroup
}

// Start serves a realm with principals of the given names. The caller must close it.
func Start(names ...string) *KDC {
	dir := must(os.MkdirTemp("", "fakekdc"))
	k := &KDC{Conf: filepath.Join(dir, "krb5.conf"), Keytab: filepath.Join(dir, "keytab"), names: append(names, "krbtgt/"+Realm)}
	k.listener = must(new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0"))
	const conf = "[libdefaults]\ndefault_realm = %[1]s\ndns_lookup_kdc = false\nudp_preference_limit = 1\n[realms]\n%[1]s = {\nkdc = %s\n}\n"
	check(os.WriteFile(k.Conf, fmt.Appendf(nil, conf, Realm, k.listener.Addr()), 0o600))
	k.ChangeKeys()
	k.serving.Go(func() {
		for {
			conn, err := k.listener.Accept()
			if err != nil {
				return
			}
			k.serve(conn)
		}
	})
	return k
}

// ChangeKeys gives every principal a new key, and replaces the keytab.
func (k *KDC) ChangeKeys() {
	keys := keytab.New()
	for _, name := range k.names {
		check(keys.AddEntry(name, Realm, rand.Text(), time.Now(), 1, keyType))
	}
	check(os.WriteFile(k.Keytab, must(keys.Marshal()), 0o600))
	k.keys.Store(keys)
}

// Close stops the KDC and removes its files.
func (k *KDC) Close() {
	k.listener.Close()
	k.serving.Wait()
	check(os.RemoveAll(filepath.Dir(k.Conf)))
}

func (k *KDC) serve(conn net.Conn) {
	defer conn.Close()
	var size uint32
	if binary.Read(conn, binary.BigEndian, &size) == nil {
		reply := k.reply(must(io.ReadAll(io.LimitReader(conn, int64(size)))))
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...)) // the client reports a failure
	}
}

func (k *KDC) reply(request []byte) []byte {
	keys := k.keys.Load()
	if login := new(messages.ASReq); login.Unmarshal(request) == nil {
		key, _, err := keys.GetEncryptionKey(login.ReqBody.CName, Realm, 0, keyType)
		check(err)
		fields := must(issue(keys, login.ReqBody, key, keyusage.AS_REP_ENCPART))
		fields.MsgType = msgtype.KRB_AS_REP
		return must((&messages.ASRep{KDCRepFields: fields}).Marshal())
	}
	var (
		wanted messages.TGSReq
		proof  messages.APReq
	)
	check(wanted.Unmarshal(request))
	check(proof.Unmarshal(wanted.PAData[0].PADataValue))
	check(proof.Ticket.DecryptEncPart(keys, nil))
	fields, err := issue(keys, wanted.ReqBody, proof.Ticket.DecryptedEncPart.Key, keyusage.TGS_REP_ENCPART_SESSION_KEY)
	if err != nil {
		refusal := messages.NewKRBError(wanted.ReqBody.SName, Realm, errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN, "")
		return must(refusal.Marshal())
	}
	k.Issued.Add(1)
	fields.MsgType = msgtype.KRB_TGS_REP
	return must((&messages.TGSRep{KDCRepFields: fields}).Marshal())
}

// issue makes a ticket that is valid for an hour, in a reply that is encrypted with replyKey.
func issue(keys *keytab.Keytab, request messages.KDCReqBody, replyKey types.EncryptionKey, usage uint32) (messages.KDCRepFields, error) {
	start := time.Now().UTC()
	end, flags := start.Add(time.Hour), types.NewKrbFlags()
	ticket, sessionKey, err := messages.NewTicket(request.CName, Realm, request.SName, Realm, flags, keys, keyType, 1, start, start, end, end)
	if err != nil {
		return messages.KDCRepFields{}, err
	}
	part := messages.EncKDCRepPart{
		Key: sessionKey, Nonce: request.Nonce, Flags: flags, AuthTime: start, EndTime: end, SRealm: Realm, SName: request.SName,
	}
	encrypted, err := crypto.GetEncryptedData(must(part.Marshal()), replyKey, usage, 1)
	return messages.KDCRepFields{PVNO: iana.PVNO, CRealm: Realm, CName: request.CName, Ticket: ticket, EncPart: encrypted}, err
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
