package testserver

import (
	"fmt"
	"os"
	"sync"

	"example.com/millrace/internal/rpc/tlsconfig"
	"example.com/millrace/internal/testcert"
)

// authority is shared, so that one client can fail over between test servers.
var authority = sync.OnceValue(testcert.NewCA)

// setUpTLS issues the server's certificate and writes the client's files.
func (s *Server) setUpTLS() (err error) {
	if !s.options.ownTLS {
		return nil
	}
	if s.tlsDir, err = os.MkdirTemp("", "testserver"); err != nil {
		return fmt.Errorf("testserver: %w", err)
	}
	ca := authority()
	s.options.tls = ca.ServerConfig(ca.Server())
	s.props[tlsconfig.KeySSL] = "true"
	s.props[tlsconfig.KeyTruststore], err = ca.WriteTruststore(s.tlsDir, testcert.PEM)
	if err == nil && s.options.mutualTLS {
		s.options.tls = ca.MutualServerConfig(ca.Server())
		s.props[tlsconfig.KeyKeystore], err = ca.Client("test client").WriteKeystore(s.tlsDir, testcert.PEM)
	}
	return err
}
