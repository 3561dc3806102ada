package tlsconfig

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"

	"software.sslmate.com/src/go-pkcs12"
)

// openPKCS12 reads a PKCS12 file with any number of keys and certificates.
//
// The library decodes a file with exactly one key, or one whose certificates
// all have Java's trusted attribute. That leaves out keystores with several keys
// and OpenSSL's truststores. So the file is taken apart, still encrypted, and
// each part goes to the library in an envelope of the shape that it accepts.
func openPKCS12(data []byte, password string) (*store, error) {
	parts, err := splitPFX(data)
	if err != nil {
		if _, err := x509.ParseCertificate(data); err == nil {
			return nil, errors.New("a certificate in DER format is not supported; convert it to PEM with openssl x509 -inform der")
		}
		return nil, errors.New("the PKCS12 file is cut off, damaged or not DER-encoded")
	}
	// This call is for the integrity check, which comes before any complaint
	// about the file's shape.
	_, _, _, err = pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) && (password != "" || len(parts.encrypted) > 0) {
		return nil, errStorePassword
	}
	if isNotImplemented(err) {
		return nil, err
	}
	st := &store{keys: keyDecrypter(parts.keyBags, decryptKeyBag)}
	if len(parts.encrypted)+len(parts.certBags) == 0 {
		return st, nil
	}
	_, certs, err := decodeParts(parts.encrypted, append(parts.certBags, placeholderKey()), password)
	if errors.Is(err, pkcs12.ErrDecryption) {
		return nil, errStorePassword
	}
	if err != nil {
		return nil, fmt.Errorf("reading certificates: %w", err)
	}
	st.certs, st.trusted = certs, certs
	return st, nil
}

func decryptKeyBag(bag safeBag, password string) (crypto.PrivateKey, error) {
	key, _, err := decodeParts(nil, []safeBag{placeholderCertificate(), bag}, password)
	switch {
	case err == nil:
		return key, nil
	case isNotImplemented(err):
		return nil, err
	case isUnknownAlgorithm(err):
		return nil, unusableKey(err)
	}
	return nil, errKeyPassword
}

func decodeParts(encrypted []contentInfo, bags []safeBag, password string) (crypto.PrivateKey, []*x509.Certificate, error) {
	key, first, rest, err := pkcs12.DecodeChain(joinPFX(encrypted, bags, password), password)
	return key, append([]*x509.Certificate{first}, rest...), err
}

func isNotImplemented(err error) bool {
	return errors.As(err, new(pkcs12.NotImplementedError))
}
