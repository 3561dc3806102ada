package rpcserver

import (
	"crypto/tls"
	"log/slog"

	"example.com/millrace/config"
	"example.com/millrace/internal/ownlog"
	"example.com/millrace/internal/rpc/tlsconfig"
)

// LoadTLSConfig makes a [Server.TLSConfig] from the client's TLS keys. The
// keystore holds the server's certificate, and a truststore makes it demand one
// of each client. Renewed files take effect at the next handshake.
//
// The result is nil unless ssl is true. Warnings go to log, or to
// [slog.Default] if it is nil. The error holds a [*config.ConfigError].
func LoadTLSConfig(props config.Properties, log *slog.Logger) (*tls.Config, error) {
	log = ownlog.New(log)
	var settings tlsconfig.Settings
	warnings, err := config.Bind(props, settings.Keys())
	for _, w := range warnings {
		log.Warn("rpcserver: configuration warning", "key", w.Key, "problem", w.Message)
	}
	if err != nil {
		return nil, err
	}
	return settings.Server(log)
}
