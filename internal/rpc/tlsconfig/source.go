package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
)

// A source makes the part of a configuration that client and server share.
type source struct {
	log        *slog.Logger
	policy     policy
	roots      *reloader[*x509.CertPool]    // nil without a truststore
	identities *reloader[[]tls.Certificate] // nil without a keystore
}

// open checks the settings and reads the stores. It takes a copy of s, which
// the caller may go on to change.
func (s *Settings) open(log *slog.Logger) (*source, error) {
	if log == nil {
		log = slog.Default()
	}
	own, src := *s, &source{log: log}
	var policyErr, rootsErr, identitiesErr error
	src.policy, policyErr = s.policy(log)
	if s.truststore != "" {
		parse := func(contents [][]byte) (*x509.CertPool, error) { return own.parseTruststore(contents, log) }
		src.roots, rootsErr = newReloader(log, parse, storeFile{KeyTruststore, s.truststore})
	}
	if s.keystore != "" {
		files := []storeFile{{KeyKeystore, s.keystore}}
		if s.keystoreKey != "" {
			files = append(files, storeFile{KeyKeystoreKey, s.keystoreKey})
		}
		src.identities, identitiesErr = newReloader(log, own.parseKeystore, files...)
	}
	return src, errors.Join(policyErr, rootsErr, identitiesErr)
}

// current returns a new configuration and the truststore's certificates, which
// are nil if there is no truststore.
func (src *source) current() (cfg *tls.Config, roots *x509.CertPool) {
	cfg = &tls.Config{MinVersion: src.policy.min, MaxVersion: src.policy.max, CipherSuites: src.policy.suites}
	if src.identities != nil {
		cfg.Certificates = src.identities.get()
	}
	if src.roots != nil {
		roots = src.roots.get()
	}
	return cfg, roots
}
