package tlsconfig

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/millrace/config"
)

const wantKeystore = "a file with a current certificate and its private key"

// parseKeystore reads the keystore and, if there is one, the key's own file.
func (s *Settings) parseKeystore(contents [][]byte) ([]tls.Certificate, error) {
	st, err := openStore(contents[0], s.keystorePassword)
	if errors.Is(err, errStorePassword) {
		return nil, passwordError(KeyKeystorePassword, s.keystorePassword, s.keystore, err)
	}
	if err == nil && len(st.certs) == 0 {
		err = errors.New("holds no certificate")
	}
	if err != nil {
		return nil, s.keystoreError(err)
	}
	keys, err := s.privateKeys(st, contents)
	if err != nil {
		return nil, err
	}
	identities, err := pair(keys, st.certs, time.Now())
	if err != nil {
		return nil, s.keystoreError(err)
	}
	return identities, nil
}

func (s *Settings) keystoreError(cause error) error {
	return &config.ConfigError{Key: KeyKeystore, Value: s.keystore, Err: cause, Want: wantKeystore}
}

// privateKeys decrypts the keys in the key's own file if there is one, and else those in st.
func (s *Settings) privateKeys(st *store, contents [][]byte) (_ []crypto.PrivateKey, err error) {
	file, want := storeFile{KeyKeystore, s.keystore}, "a private key there, or in a PEM file that "+KeyKeystoreKey+" names"
	if s.keystoreKey != "" {
		file, want = storeFile{KeyKeystoreKey, s.keystoreKey}, "a private key in PEM"
		if st, err = openPEM(contents[1]); err != nil {
			return nil, &config.ConfigError{Key: file.key, Value: file.path, Err: err, Want: want}
		}
	}
	password := cmp.Or(s.keyPassword, s.keystorePassword)
	keys, err := st.keys(password)
	switch {
	case errors.Is(err, errKeyPassword) && password == "":
		return nil, passwordError(KeyKeystorePassword, password, file.path, err)
	case errors.Is(err, errKeyPassword):
		if s.keyPassword == "" {
			err = fmt.Errorf("not set, and %s is the %w", KeyKeystorePassword, err)
		}
		return nil, passwordError(KeyKeyPassword, password, file.path, err)
	case err == nil && len(keys) == 0:
		err = errors.New("holds no private key")
	}
	if err != nil {
		return nil, &config.ConfigError{Key: file.key, Value: file.path, Err: err, Want: want}
	}
	return keys, nil
}

// pair gives each key its current certificate and chain. It fails only if no
// key has one, because stores often keep entries that have expired.
func pair(keys []crypto.PrivateKey, certs []*x509.Certificate, now time.Time) ([]tls.Certificate, error) {
	// Where a certificate and its renewal are both present, the renewal comes first.
	certs = slices.Clone(certs)
	slices.SortStableFunc(certs, func(a, b *x509.Certificate) int { return b.NotAfter.Compare(a.NotAfter) })

	var identities []tls.Certificate
	failure := errors.New("the private key does not match any of the certificates")
	for _, key := range keys {
		for _, leaf := range certs {
			if !isKeyOf(leaf, key) {
				continue
			}
			if err := checkDates(leaf, now); err != nil {
				failure = err
				continue
			}
			identities = append(identities, tls.Certificate{Certificate: chainOf(leaf, certs), PrivateKey: key, Leaf: leaf})
			break
		}
	}
	if len(identities) == 0 {
		return nil, failure
	}
	return identities, nil
}

func isKeyOf(c *x509.Certificate, key crypto.PrivateKey) bool {
	signer, isSigner := key.(crypto.Signer)
	public, isKnown := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	return isSigner && isKnown && public.Equal(signer.Public())
}

func checkDates(c *x509.Certificate, now time.Time) error {
	switch {
	case now.After(c.NotAfter):
		return fmt.Errorf("certificate %q expired on %s", c.Subject, c.NotAfter.Format(time.RFC3339))
	case now.Before(c.NotBefore):
		return fmt.Errorf("certificate %q is not valid until %s", c.Subject, c.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// chainOf returns leaf and its issuers, in order, as far as certs has them.
func chainOf(leaf *x509.Certificate, certs []*x509.Certificate) [][]byte {
	chain := [][]byte{leaf.Raw}
	for c := leaf; !isIssuerOf(c, c); {
		i := slices.IndexFunc(certs, func(issuer *x509.Certificate) bool {
			return isIssuerOf(c, issuer) && !slices.ContainsFunc(chain, func(der []byte) bool { return bytes.Equal(der, issuer.Raw) })
		})
		if i < 0 {
			break
		}
		c = certs[i]
		chain = append(chain, c.Raw)
	}
	return chain
}

func isIssuerOf(c, issuer *x509.Certificate) bool {
	return bytes.Equal(c.RawIssuer, issuer.RawSubject) &&
		issuer.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature) == nil
}
