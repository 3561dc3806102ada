package tlsconfig

import (
	"crypto/x509"
	"errors"

	"example.com/millrace/config"
)

func (s *Settings) parseTruststore(contents [][]byte) (*x509.CertPool, error) {
	st, err := openStore(contents[0], s.truststorePassword)
	if errors.Is(err, errStorePassword) {
		return nil, passwordError(KeyTruststorePassword, s.truststorePassword, s.truststore, err)
	}
	if err == nil && len(st.anchors()) == 0 {
		err = errors.New("holds no certificate")
	}
	if err != nil {
		return nil, &config.ConfigError{
			Key: KeyTruststore, Value: s.truststore, Err: err, Want: "a file of certificates to trust",
		}
	}
	return newPool(st.anchors()), nil
}
