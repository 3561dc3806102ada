package tlsconfig

import "crypto/tls"

// Expect makes cfg, from [Settings.Client], accept only a trusted certificate for
// name, or any trusted certificate if name is empty. It is for a client that
// learns its servers' names as it goes. As in Java, a certificate with no other
// names may have its name as the Common Name.
func Expect(cfg *tls.Config, name string) {
	roots := cfg.RootCAs
	cfg.InsecureSkipVerify = true // the standard check is replaced
	cfg.VerifyConnection = func(state tls.ConnectionState) error {
		return verifyServer(state.PeerCertificates, name, roots)
	}
}
