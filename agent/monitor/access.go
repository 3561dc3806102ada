package monitor

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// probes need no credentials, since orchestrators and load balancers have none.
var probes = []string{"/healthz", "/readyz", "/livez"}

// anonymousKey marks the context of a probe whose client has not authenticated.
type anonymousKey struct{}

// guard passes r to next if its client has authenticated, or need not.
func (s *settings) guard(w http.ResponseWriter, r *http.Request, next http.Handler) {
	certified := !s.wantsCertificate() || r.TLS != nil && len(r.TLS.VerifiedChains) > 0
	switch {
	case slices.Contains(probes, strings.ToLower(r.URL.Path)):
		if !certified || !s.auth.Allows(r) {
			r = r.WithContext(context.WithValue(r.Context(), anonymousKey{}, true))
		}
		next.ServeHTTP(w, r)
	case !certified:
		http.Error(w, "a client certificate is required", http.StatusForbidden)
	default:
		admitted := s.auth.Admit(w, r) // it responds to a client that it refuses
		if admitted {
			next.ServeHTTP(w, r)
		}
	}
}

// handshakeConfig lets a client with no certificate connect, for the probes. guard
// refuses it everything else.
func (s *settings) handshakeConfig(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	config, err := s.tls.GetConfigForClient(hello)
	if err == nil && s.wantsCertificate() {
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return config, err
}

// isLocal reports whether r is from someone on this host. A loopback peer is
// not enough: it may be a proxy, or a browser under a DNS rebinding attack.
func isLocal(r *http.Request) bool {
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return false
		}
	}
	host := hostOf(r.Host)
	return isLoopback(hostOf(r.RemoteAddr)) && (strings.EqualFold(host, "localhost") || isLoopback(host))
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}
