package krb5

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// A Ticket lets a login authenticate to one service.
type Ticket struct {
	// Lifetime is how long it was valid when it was issued.
	Lifetime time.Duration

	client      types.PrincipalName
	clientRealm string
	ticket      messages.Ticket
	sessionKey  types.EncryptionKey
}

// ServiceOn returns the whole principal of a service that is reached at host, for which
// _HOST stands. The realm, if there is none, is the host's in krb5.conf or else the login's.
func (l *Login) ServiceOn(principal, host string) (string, error) {
	name, realm, _ := strings.Cut(principal, "@")
	if service, ok := strings.CutSuffix(name, anyHost); ok {
		host = strings.TrimSuffix(strings.ToLower(host), ".")
		switch ip, _ := netip.ParseAddr(host); {
		case host == "localhost" || ip.IsLoopback():
			var err error
			if name, err = forThisHost(service, cmp.Or(realm, l.realm), []string{l.String()}); err != nil {
				return "", err
			}
		case ip.IsValid():
			return "", fmt.Errorf("_HOST in %s cannot be replaced with the IP address %s: give the host's name, or the whole principal", principal, host)
		default:
			name = service + "/" + host
		}
	}
	_, instance, _ := strings.Cut(name, "/")
	return name + "@" + cmp.Or(realm, l.config.ResolveRealm(instance), l.realm), nil
}

// Ticket logs in and gets a ticket for service, which is a whole principal. It cannot be
// cancelled, but the library gives each KDC only 5 s for a request.
func (l *Login) Ticket(service string) (_ *Ticket, err error) {
	defer recoverMalformed(&err)
	c, err := l.newClient()
	if err != nil {
		return nil, err
	}
	defer c.Destroy()
	// The library's GetServiceTicket takes no realm, and hides when the ticket expires.
	client := c.Credentials.CName()
	request, err := messages.NewASReqForTGT(l.realm, c.Config, client)
	if err != nil {
		return nil, l.failed(err)
	}
	login, err := c.ASExchange(l.realm, request, 0)
	if err != nil {
		return nil, l.failed(err)
	}
	name, realm, _ := strings.Cut(service, "@")
	reply := messages.TGSRep(login)
	exchange := func(name, realm string) {
		wanted := types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, name)
		_, reply, err = c.TGSREQGenerateAndExchange(wanted, realm, reply.Ticket, reply.DecryptedEncPart.Key, false)
	}
	if realm != l.realm {
		exchange("krbtgt/"+realm, l.realm)
	}
	if err == nil {
		exchange(name, realm)
	}
	if err != nil {
		return nil, fmt.Errorf("no Kerberos ticket for %s: %w", service, err)
	}
	part := reply.DecryptedEncPart
	return &Ticket{
		Lifetime: part.EndTime.Sub(cmp.Or(part.StartTime, part.AuthTime)),
		client:   client, clientRealm: l.realm, ticket: reply.Ticket, sessionKey: part.Key,
	}, nil
}
