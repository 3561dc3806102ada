// Package testcert issues throwaway certificates for tests. Its keys protect
// nothing, so it must not be used for real traffic.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"
)

// The dates suit both the real clock and that of testing/synctest, which starts
// in 2000.
var (
	validFrom  = time.Date(1990, time.January, 1, 0, 0, 0, 0, time.UTC)
	validUntil = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
	expiredAt  = time.Date(1999, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// A CA is a certificate authority in memory. It is safe for concurrent use.
type CA struct {
	root     Identity
	notAfter time.Time // of what it issues
}

// An Identity is a certificate, in Leaf, with its key and chain.
type Identity struct{ tls.Certificate }

// NewCA returns a new authority with a name and key of its own.
func NewCA() *CA {
	root := sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Test CA " + rand.Text()},
		NotAfter:              validUntil,
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}, nil)
	return &CA{root: root, notAfter: validUntil}
}

// Expired returns the same authority, issuing certificates that have expired.
func (ca *CA) Expired() *CA { return &CA{root: ca.root, notAfter: expiredAt} }

// Server issues a certificate for the given host names and IP addresses, or
// for localhost and its addresses if there are none.
func (ca *CA) Server(hosts ...string) Identity {
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := ca.template(hosts[0], x509.ExtKeyUsageServerAuth)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(template, &ca.root)
}

// Client issues a client certificate with the given Common Name.
func (ca *CA) Client(name string) Identity {
	return sign(ca.template(name, x509.ExtKeyUsageClientAuth), &ca.root)
}

// Pool returns a pool that trusts only this authority.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.root.Leaf)
	return pool
}

// ServerConfig configures a server that presents id.
func (ca *CA) ServerConfig(id Identity) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{id.Certificate}, ClientCAs: ca.Pool()}
}

// MutualServerConfig is like [CA.ServerConfig], and demands a client
// certificate from this authority.
func (ca *CA) MutualServerConfig(id Identity) *tls.Config {
	cfg := ca.ServerConfig(id)
	cfg.ClientAuth = tls.RequireAndVerifyClientCert
	return cfg
}

// ClientConfig configures a client that trusts this authority and can present
// any of ids.
func (ca *CA) ClientConfig(ids ...Identity) *tls.Config {
	cfg := &tls.Config{RootCAs: ca.Pool()}
	for _, id := range ids {
		cfg.Certificates = append(cfg.Certificates, id.Certificate)
	}
	return cfg
}

func (ca *CA) template(name string, usage x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		NotAfter:    ca.notAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}
}

// sign makes a key and its certificate, which is self-signed if issuer is nil.
func sign(template *x509.Certificate, issuer *Identity) Identity {
	template.NotBefore = validFrom
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if issuer == nil {
		issuer = &Identity{tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	return Identity{tls.Certificate{
		Certificate: append([][]byte{der}, issuer.Certificate.Certificate...),
		PrivateKey:  key,
		Leaf:        must(x509.ParseCertificate(der)),
	}}
}

// must is for steps that only a mistake in the test can fail, such as a host
// name that is not ASCII.
func must[T any](value T, err error) T {
	if err != nil {
		panic("testcert: " + err.Error())
	}
	return value
}
