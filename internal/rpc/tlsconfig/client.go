package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"slices"
	"strings"
)

// Client reads the stores and returns a function to call at each dial. That
// gives a configuration made from the files as they are at that time, or from
// their last valid contents. The caller fills in ServerName if it is empty.
//
// The function is nil if TLS is off. The error holds a [*config.ConfigError].
func (s *Settings) Client(log *slog.Logger) (func() *tls.Config, error) {
	if err := s.checkPrerequisites(); err != nil || !s.Enabled {
		return nil, err
	}
	current, err := s.open(log)
	if err != nil {
		return nil, err
	}
	if s.trustAllCerts {
		log.Warn("the server's certificate and host name are not verified, so anyone on the network path can read and change events",
			"key", KeyTrustAllCerts)
	}
	name, trustAll := s.serverName, s.trustAllCerts
	return func() *tls.Config {
		cfg := current()
		cfg.ServerName, cfg.InsecureSkipVerify = name, trustAll
		if !trustAll && name != "" && cfg.RootCAs != nil {
			Expect(cfg, name)
		}
		return cfg
	}, nil
}

// Expect makes cfg, from [Settings.Client], accept only a trusted certificate for
// name, or any trusted certificate if name is empty. A client that learns its servers'
// names as it goes calls it itself. As in Java, a certificate with no other names may
// have its name as the Common Name.
func Expect(cfg *tls.Config, name string) {
	roots := cfg.RootCAs
	cfg.InsecureSkipVerify = true // the standard check cannot allow a Common Name, so it is replaced
	cfg.VerifyConnection = func(state tls.ConnectionState) error {
		return verifyServer(state.PeerCertificates, name, roots)
	}
}

// verifyServer is the standard verification, except that a certificate with no
// alternative names, as keytool makes by default, may match by its Common Name.
// That is only safe for a name and roots that the user chose.
func verifyServer(chain []*x509.Certificate, name string, roots *x509.CertPool) error {
	leaf := chain[0] // crypto/tls refuses a server that sends none
	opts := x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: newPool(chain[1:])}
	if hasOnlyCommonName(leaf) && strings.EqualFold(leaf.Subject.CommonName, name) {
		unnamed := opts
		unnamed.DNSName = ""
		verified, err := leaf.Verify(unnamed)
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
		}
		// A Common Name would bypass an authority's name constraints.
		if slices.ContainsFunc(verified, isUnconstrained) {
			return nil
		}
	}
	if _, err := leaf.Verify(opts); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func hasOnlyCommonName(c *x509.Certificate) bool {
	return len(c.DNSNames)+len(c.IPAddresses)+len(c.URIs)+len(c.EmailAddresses) == 0
}

func isUnconstrained(chain []*x509.Certificate) bool {
	return !slices.ContainsFunc(chain, func(c *x509.Certificate) bool {
		return len(c.PermittedDNSDomains)+len(c.ExcludedDNSDomains)+len(c.PermittedIPRanges)+len(c.ExcludedIPRanges) > 0
	})
}
