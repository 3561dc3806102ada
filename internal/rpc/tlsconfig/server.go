package tlsconfig

import (
	"crypto/tls"
	"errors"
	"log/slog"

	"example.com/millrace/config"
)

// Server reads the stores and returns a configuration that presents the
// keystore's certificate. With a truststore it also demands a client
// certificate that the truststore trusts. Each handshake uses the files as they are
// at that time, or their last valid contents.
//
// The configuration is nil if TLS is off. The error holds a
// [*config.ConfigError].
func (s *Settings) Server(log *slog.Logger) (*tls.Config, error) {
	if err := s.checkPrerequisites(); err != nil || !s.Enabled {
		return nil, err
	}
	if err := s.checkServerKeys(); err != nil {
		return nil, err
	}
	current, err := s.open(log)
	if err != nil {
		return nil, err
	}
	forServer := func() *tls.Config {
		cfg := current()
		if cfg.RootCAs != nil {
			cfg.ClientAuth, cfg.ClientCAs = tls.RequireAndVerifyClientCert, cfg.RootCAs
		}
		// A resumed session would outlive the certificates that began it.
		cfg.SessionTicketsDisabled = true
		return cfg
	}
	cfg := forServer()
	cfg.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return forServer(), nil }
	return cfg, nil
}

var errClientOnly = errors.New("applies only to a client")

func (s *Settings) checkServerKeys() error {
	switch {
	case s.keystore == "":
		return &config.ConfigError{Key: KeyKeystore, Err: config.ErrNotSet, Want: wantKeystore}
	case s.serverName != "":
		return &config.ConfigError{Key: KeyServerName, Value: s.serverName, Err: errClientOnly, Want: "no value"}
	case s.trustAllCerts:
		return &config.ConfigError{Key: KeyTrustAllCerts, Value: "true", Err: errClientOnly, Want: "false"}
	}
	return nil
}
