package tlsconfig

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"example.com/millrace/config"
)

// A store is the content of a JKS, PKCS12 or PEM file.
type store struct {
	certs []*x509.Certificate // all of them, chains included
	// trusted are the certificates that count when the store is a truststore.
	trusted []*x509.Certificate
	// unusable says why each trusted entry that Go cannot read was left out.
	unusable []error
	// keys decrypts the private keys that password opens. If there are keys and
	// it opens none, the error is errKeyPassword.
	keys func(password string) ([]crypto.PrivateKey, error)
}

var (
	errStorePassword = errors.New("wrong password, or the file was altered")
	errKeyPassword   = errors.New("wrong password for the private key")
	errUnknownFormat = errors.New("not a JKS, PKCS12 or PEM file")
)

// openStore reads data in the format that its first bytes announce. Without a
// password it reads what is not encrypted and checks no integrity, as Java does.
func openStore(data []byte, password string) (*store, error) {
	switch {
	case len(data) == 0:
		return nil, errors.New("the file is empty")
	case bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")):
		return openJKS(data, password)
	case bytes.HasPrefix(data, []byte("\xce\xce\xce\xce")):
		return nil, errors.New("a JCEKS file is not supported; convert it with keytool -importkeystore")
	case len(data) > 1 && data[0] == 0x30 && data[1] >= 0x80: // a long ASN.1 sequence
		return openPKCS12(data, password)
	}
	return openPEM(data)
}

// keyDecrypter returns the keys function of a store. A store may hold keys for other
// programs, under other passwords, so the function fails only if every key does.
func keyDecrypter[T any](
	encrypted []T, decrypt func(key T, password string) (crypto.PrivateKey, error),
) func(string) ([]crypto.PrivateKey, error) {
	return func(password string) (keys []crypto.PrivateKey, failure error) {
		for _, e := range encrypted {
			key, err := decrypt(e, password)
			if err != nil {
				failure = err
				continue
			}
			keys = append(keys, key)
		}
		if len(keys) == 0 {
			return nil, failure
		}
		return keys, nil
	}
}

func unusableKey(err error) error {
	return fmt.Errorf("the private key is not a valid RSA, EC or Ed25519 key (older keytools default to DSA): %w", err)
}

// isUnknownAlgorithm tells a key that was decrypted but cannot be used from the
// random bytes that a wrong password gives.
func isUnknownAlgorithm(err error) bool {
	return strings.Contains(err.Error(), "unknown algorithm") || strings.Contains(err.Error(), "unknown elliptic curve")
}

func newPool(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certs {
		pool.AddCert(c)
	}
	return pool
}

// passwordError reports key, whose value does not open the file at path.
func passwordError(key, password, path string, cause error) error {
	if password == "" {
		cause = config.ErrNotSet
	}
	return &config.ConfigError{Key: key, Err: cause, Want: fmt.Sprintf("the password for %q", path)}
}
