package tlsconfig

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
)

func openJKS(data []byte, password string) (*store, error) {
	secret, err := jksPassword(password)
	if err != nil {
		return nil, err
	}
	if !jksLengthsFit(data) {
		return nil, errors.New("a damaged JKS file: an entry is truncated")
	}
	ks := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	// Load has read every entry by the time it checks the digest.
	err = ks.Load(bytes.NewReader(data), secret)
	switch {
	case err == nil, isDigestError(err) && password == "":
	case isDigestError(err):
		return nil, errStorePassword
	default:
		return nil, fmt.Errorf("a damaged JKS file: %w", err)
	}
	st := new(store)
	var keyAliases []string
	for _, alias := range ks.Aliases() {
		if entry, err := ks.GetTrustedCertificateEntry(alias); err == nil {
			st.addJKSTrusted(alias, entry.Certificate.Content)
			continue
		}
		keyAliases = append(keyAliases, alias)
		if err := st.addJKSChain(ks, alias); err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
	}
	st.keys = keyDecrypter(keyAliases, func(alias, password string) (crypto.PrivateKey, error) {
		return decryptJKSKey(ks, alias, password)
	})
	return st, nil
}

func (st *store) addJKSChain(ks keystore.KeyStore, alias string) error {
	chain, err := ks.GetPrivateKeyEntryCertificateChain(alias)
	if err != nil {
		return err
	}
	for i, raw := range chain {
		c, err := parseCertificate(raw.Content)
		if err != nil {
			return err
		}
		st.certs = append(st.certs, c)
		// Java trusts a key's own certificate, and not its issuers.
		if i == 0 {
			st.trusted = append(st.trusted, c)
		}
	}
	return nil
}

// addJKSTrusted skips a certificate that only Java can read, such as one with an unusual
// curve. A truststore often has a hundred, and trusting one fewer is safe.
func (st *store) addJKSTrusted(alias string, der []byte) {
	c, err := parseCertificate(der)
	if err != nil {
		st.unusable = append(st.unusable, fmt.Errorf("entry %q: %w", alias, err))
		return
	}
	st.certs, st.trusted = append(st.certs, c), append(st.trusted, c)
}

func decryptJKSKey(ks keystore.KeyStore, alias, password string) (crypto.PrivateKey, error) {
	secret, err := jksPassword(password)
	if err != nil {
		return nil, err
	}
	entry, err := ks.GetPrivateKeyEntry(alias, secret)
	switch {
	case err == nil:
		return parseKey("PRIVATE KEY", entry.PrivateKey)
	case isDigestError(err):
		return nil, errKeyPassword
	}
	return nil, err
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

// isDigestError matches the text, because the library exports no such error.
func isDigestError(err error) bool { return strings.HasSuffix(err.Error(), "got invalid digest") }
