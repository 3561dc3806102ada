package tlsconfig

import (
	"cmp"
	"crypto/x509"
	"errors"
	"log/slog"

	"example.com/millrace/config"
)

func (s *Settings) parseTruststore(contents [][]byte, log *slog.Logger) (*x509.CertPool, error) {
	st, err := openStore(contents[0], s.truststorePassword)
	if errors.Is(err, errStorePassword) {
		return nil, passwordError(KeyTruststorePassword, s.truststorePassword, s.truststore, err)
	}
	if err == nil && len(st.trusted) == 0 {
		err = cmp.Or(errors.Join(st.unusable...), errors.New("holds no certificate"))
	}
	if err != nil {
		return nil, &config.ConfigError{
			Key: KeyTruststore, Value: s.truststore, Err: err, Want: "a file of certificates to trust",
		}
	}
	if unusable := errors.Join(st.unusable...); unusable != nil {
		log.Warn("some certificates in the truststore cannot be read, and are not trusted", "path", s.truststore, "error", unusable)
	}
	return newPool(st.trusted), nil
}
