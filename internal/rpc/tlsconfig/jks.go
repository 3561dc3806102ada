package tlsconfig

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
)

type jksStore struct {
	ks           keystore.KeyStore
	trusted, all []*x509.Certificate
	keyAliases   []string
	// unusable says why each trusted entry that Go cannot read was left out.
	unusable []error
}

func openJKS(data []byte, password string) (store, error) {
	secret, err := jksPassword(password)
	if err != nil {
		return nil, err
	}
	if !jksLengthsFit(data) {
		return nil, errors.New("a damaged JKS file: an entry is cut short")
	}
	st := &jksStore{ks: keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())}
	// Load has read every entry by the time it checks the digest.
	switch err := st.ks.Load(bytes.NewReader(data), secret); {
	case err == nil, isDigestError(err) && password == "":
	case isDigestError(err):
		return nil, errStorePassword
	default:
		return nil, fmt.Errorf("a damaged JKS file: %w", err)
	}
	for _, alias := range st.ks.Aliases() {
		if err := st.add(alias); err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
	}
	return st, nil
}

func (st *jksStore) add(alias string) error {
	if st.ks.IsTrustedCertificateEntry(alias) {
		return st.addTrusted(alias)
	}
	chain, err := st.ks.GetPrivateKeyEntryCertificateChain(alias)
	if err != nil {
		return err
	}
	st.keyAliases = append(st.keyAliases, alias)
	for i, raw := range chain {
		c, err := parseCertificate(raw.Content)
		if err != nil {
			return err
		}
		st.all = append(st.all, c)
		// Java trusts a key's own certificate, and not its issuers.
		if i == 0 {
			st.trusted = append(st.trusted, c)
		}
	}
	return nil
}

// addTrusted leaves out a certificate that only Java can read, as for its curve. A
// truststore often has a hundred, and to trust one fewer is safe.
func (st *jksStore) addTrusted(alias string) error {
	entry, err := st.ks.GetTrustedCertificateEntry(alias)
	if err != nil {
		return err
	}
	c, err := parseCertificate(entry.Certificate.Content)
	if err != nil {
		st.unusable = append(st.unusable, fmt.Errorf("entry %q: %w", alias, err))
		return nil
	}
	st.all, st.trusted = append(st.all, c), append(st.trusted, c)
	return nil
}

func (st *jksStore) anchors() []*x509.Certificate      { return st.trusted }
func (st *jksStore) certificates() []*x509.Certificate { return st.all }

func (st *jksStore) keys(password string) ([]crypto.PrivateKey, error) {
	secret, err := jksPassword(password)
	if err != nil {
		return nil, err
	}
	return decryptEach(st.keyAliases, func(alias string) (crypto.PrivateKey, error) {
		entry, err := st.ks.GetPrivateKeyEntry(alias, secret)
		switch {
		case err == nil:
			return parseKey("PRIVATE KEY", entry.PrivateKey)
		case isDigestError(err):
			return nil, errKeyPassword
		}
		return nil, err
	})
}

// jksPassword encodes password for the library, which takes each byte for a
// character.
func jksPassword(password string) ([]byte, error) {
	secret, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password))
	if err != nil {
		return nil, errors.New("a JKS password can hold only Latin-1 characters")
	}
	return secret, nil
}

// isDigestError goes by the text, because the library exports no such error.
func isDigestError(err error) bool { return strings.HasSuffix(err.Error(), "got invalid digest") }
