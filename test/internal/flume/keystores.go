package flume

import "example.com/millrace/internal/testcert"

// Keystores are temporary JKS files for TLS on loopback.
type Keystores struct {
	// ServerKeys and ClientKeys turn TLS on, in Flume and in Millrace alike.
	ServerKeys, ClientKeys map[string]string
}

// NewKeystores writes a keystore, and a truststore that accepts it, into dir.
func NewKeystores(dir string) (Keystores, error) {
	ca := testcert.NewCA()
	keystore, err := ca.Server().WriteKeystore(dir, testcert.JKS)
	if err != nil {
		return Keystores{}, err
	}
	truststore, err := ca.WriteTruststore(dir, testcert.JKS)
	if err != nil {
		return Keystores{}, err
	}
	return Keystores{
		ServerKeys: map[string]string{"ssl": "true", "keystore": keystore, "keystore-password": testcert.Password},
		ClientKeys: map[string]string{"ssl": "true", "truststore": truststore, "truststore-password": testcert.Password},
	}, nil
}
