package krb5

import (
	"encoding/binary"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/stretchr/testify/require"

	"example.com/millrace/contrib/kerberos/internal/fakekdc"
)

// newService returns a service's login, and shop's ticket for it.
func newService(tb testing.TB) (*Login, *Ticket) {
	tb.Helper()
	kdc := fakekdc.Start("shop", "flume/a")
	tb.Cleanup(kdc.Close)
	service, err := NewLogin("flume/a", kdc.Keytab, kdc.Conf)
	require.NoError(tb, err)
	shop, err := NewLogin("shop", kdc.Keytab, kdc.Conf)
	require.NoError(tb, err)
	ticket, err := shop.Ticket(service.String())
	require.NoError(tb, err)
	require.Equal(tb, time.Hour, ticket.Lifetime)
	return service, ticket
}

func initiate(tb testing.TB, ticket *Ticket) *Initiator {
	tb.Helper()
	initiator, err := ticket.Initiate()
	require.NoError(tb, err)
	return initiator
}

func TestARequestIsAcceptedOnlyOnce(t *testing.T) {
	service, ticket := newService(t)
	token := initiate(t, ticket).Token
	_, err := service.Accept(token, nil)
	require.NoError(t, err)
	_, err = service.Accept(token, nil)
	require.ErrorContains(t, err, "replay")
}

func TestARequestIsRememberedForAsLongAsItCanBeValid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache replayCache
		require.NoError(t, cache.add([]byte("first"), time.Minute))
		time.Sleep(119 * time.Second)
		require.Error(t, cache.add([]byte("first"), time.Minute))
		time.Sleep(2 * time.Second)
		require.NoError(t, cache.add([]byte("second"), time.Minute))
		require.Len(t, cache.seen, 1)
	})
}

func TestAnExpiredTicketIsRefused(t *testing.T) {
	service, ticket := newService(t)
	expired := time.Now().Add(2 * time.Hour)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(expired))
		_, err := service.Accept(initiate(t, ticket).Token, nil)
		require.ErrorContains(t, err, "expired")
	})
}

func TestTheClientsRealmComesFromTheKDC(t *testing.T) {
	service, ticket := newService(t)
	ticket.clientRealm = "CLAIMED.TEST"
	accepted, err := service.Accept(initiate(t, ticket).Token, nil)
	require.NoError(t, err)
	require.Equal(t, "shop@"+fakekdc.Realm, accepted.Client)
}

func TestAServerRepliesOnlyIfAsked(t *testing.T) {
	service, ticket := newService(t)
	initiator, err := ticket.initiate(gssapi.ContextFlagInteg)
	require.NoError(t, err)
	accepted, err := service.Accept(initiator.Token, nil)
	require.NoError(t, err)
	require.Nil(t, accepted.Reply)
}

func TestTokensAreValidOnlyAtTheOtherEndOfTheirContext(t *testing.T) {
	service, ticket := newService(t)
	first, second := initiate(t, ticket), initiate(t, ticket)
	second.authenticator.Cusec = first.authenticator.Cusec + 1 // for a coarse clock
	server, err := service.Accept(first.Token, nil)
	require.NoError(t, err)
	_, err = second.Finish(server.Reply)
	require.Error(t, err)
	client, err := first.Finish(server.Reply)
	require.NoError(t, err)

	token, err := server.Wrap([]byte("offer"), false)
	require.NoError(t, err)
	const rotation = 12
	end := len(token) - rotation
	rotated := slices.Concat(token[:gssapi.HdrLen], token[end:], token[gssapi.HdrLen:end])
	binary.BigEndian.PutUint16(rotated[6:], rotation)
	for _, valid := range [][]byte{token, rotated} {
		message, err := client.Unwrap(valid)
		require.NoError(t, err)
		require.Equal(t, "offer", string(message))
	}
	_, err = server.Unwrap(token)
	require.Error(t, err, "reflected")
	token[gssapi.HdrLen]++
	_, err = client.Unwrap(token)
	require.Error(t, err, "changed")
}

func TestAnOldEncryptionTypeIsNamed(t *testing.T) {
	_, ticket := newService(t)
	ticket.sessionKey.KeyType = etypeID.RC4_HMAC
	_, err := newWrapper(ticket.sessionKey, 0, 0)
	require.ErrorContains(t, err, "AES")
}

func FuzzTokens(f *testing.F) {
	service, ticket := newService(f)
	initiator := initiate(f, ticket)
	server, err := service.Accept(initiator.Token, nil)
	require.NoError(f, err)
	wrapped, err := server.Wrap([]byte("offer"), false)
	require.NoError(f, err)
	ticket.ticket.EncPart.Cipher = []byte("short")
	for _, seed := range [][]byte{initiator.Token, server.Reply, wrapped, initiate(f, ticket).Token} {
		f.Add(seed)
	}
	other := initiate(f, ticket)
	other.authenticator.Cusec = -1
	f.Fuzz(func(t *testing.T, token []byte) {
		_, err := service.Accept(token, nil)
		require.Error(t, err, "the only valid request has been used")
		_, err = other.Finish(token)
		require.Error(t, err)
		_, err = server.Unwrap(token)
		require.Error(t, err)
	})
}
