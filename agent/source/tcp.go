package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/fdbudget"
	"example.com/millrace/agent/internal/thishost"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/agent/source/internal/ipfilter"
	"example.com/millrace/config"
)

const (
	keyIPFilter      = "ipFilter"
	keyIPFilterRules = "ipFilterRules"

	lookupTimeout    = 5 * time.Second
	handshakeTimeout = 10 * time.Second
)

// A tcpPort is what the TCP sources share: the address, TLS, the IP filter and
// the limit on connections.
type tcpPort struct {
	address
	tlsKeys        tlskeys.TLS
	filter         tlskeys.Switch
	rules          ipfilter.Rules
	maxConnections int64
	// sendersDoNotRetry is set for protocols without acknowledgements, where a refused
	// connection loses data.
	sendersDoNotRetry bool
	// authenticates is set, before configure, if the source's own protocol makes senders
	// authenticate. authRemedy says how to turn that on, if it can.
	authenticates bool
	authRemedy    string
	// ports are all opened, and share the limit on connections. Unless the source sets them,
	// they are just the address's port.
	ports []int

	tls       *tls.Config // nil without TLS, which each source applies itself
	resolver  thishost.Resolver
	budgets   []*fdbudget.Budget
	open      atomic.Int64
	refused   *atomic.Int64
	listeners []*tcpListener // one for each of ports, set by Open
}

// keys returns the given keys for the address, and then those that every TCP source has.
func (p *tcpPort) keys(address ...config.Key) []config.Key {
	return slices.Concat(address, []config.Key{
		config.Int(&p.maxConnections, "max-connections", "Maximum number of open connections. Any further connection is closed immediately.").
			Default(10_000).Min(1),
		p.filter.Key(keyIPFilter, "Close the connections that ipFilterRules denies. It is off unless set."),
		config.Func(&p.rules, keyIPFilterRules,
			"Who may connect. A pattern may contain * and ?, and name:localhost means this host. "+
				"The first rule that matches decides, and a sender that matches none is allowed.",
			"rules such as allow:ip:10.0.*, allow:name:localhost, deny:ip:*", ipfilter.Parse).Word(),
	}, p.tlsKeys.ServerKeys())
}

func (p *tcpPort) configure(setup *component.Setup) error {
	if p.ports == nil {
		p.ports = []int{p.port}
	}
	p.address.configure(setup)
	p.resolver = net.DefaultResolver
	p.budgets = []*fdbudget.Budget{fdbudget.Sockets(), fdbudget.Process()}
	p.refused = setup.Counters.Counter("ConnectionRefusedCount")
	setup.Counters.Gauge("OpenConnectionCount", p.open.Load)

	var filterErr, tlsErr error
	switch {
	case p.filter == tlskeys.On && len(p.rules) == 0:
		filterErr = &config.ConfigError{Key: keyIPFilterRules, Err: config.ErrNotSet, Want: "rules, since ipFilter is true"}
	case p.filter != tlskeys.On && len(p.rules) > 0:
		filterErr = p.filter.ReportUnused(setup, keyIPFilter, keyIPFilterRules)
		p.rules = nil
	}
	p.tls, tlsErr = p.tlsKeys.Server(setup)
	for _, port := range p.ports {
		setup.Listens(component.Listener{
			Host: p.bind, Port: port, Authenticated: p.authenticates || p.isMutual(),
			Remedy: cmp.Or(p.authRemedy, "set ssl with a truststore"),
		})
	}
	return errors.Join(filterErr, tlsErr)
}

func (p *tcpPort) isMutual() bool {
	return p.tls != nil && p.tls.ClientAuth == tls.RequireAndVerifyClientCert
}

func (p *tcpPort) Open(ctx context.Context) error {
	var attrs []any
	if p.tls != nil {
		attrs = []any{"tls", true, "client_certificates", p.isMutual()}
	}
	p.listeners = nil
	for _, port := range p.ports {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", p.withPort(port))
		if err != nil {
			return errors.Join(err, p.Close(ctx))
		}
		p.listeners = append(p.listeners, newTCPListener(l.(*net.TCPListener), p))
		p.reportListening(l.Addr(), l.Addr().(*net.TCPAddr).Port, attrs...)
	}
	return nil
}

func (p *tcpPort) Close(context.Context) error {
	var errs []error
	for _, l := range p.listeners {
		if err := l.Close(); !errors.Is(err, net.ErrClosed) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// reportRefusal logs a connection that was closed before anything was read from it.
func (p *tcpPort) reportRefusal(message string, details ...any) {
	if p.sendersDoNotRetry {
		p.health.ReportLoss(component.Loss{Reason: lossConnectionRefused, NextStep: nextStepAfterLoss[lossConnectionRefused]}, message, details...)
	} else {
		p.log.Warn(message, details...)
	}
}
