package testcert

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// Password opens every JKS and PKCS12 file that this package writes.
const Password = "testcert-password"

// A Format is a kind of store. Its value suits the truststore-type and
// keystore-type keys.
type Format string

// The formats.
const (
	PEM    Format = "PEM"
	PKCS12 Format = "PKCS12"
	JKS    Format = "JKS"
)

var extensions = map[Format]string{PEM: ".pem", PKCS12: ".p12", JKS: ".jks"}

var errUnknownFormat = errors.New("unknown format")

// WriteTruststore writes the authority's certificate into dir and returns the
// file's path. It replaces an earlier truststore of that format.
func (ca *CA) WriteTruststore(dir string, format Format) (path string, err error) {
	data, err := ca.encode(format)
	if err != nil {
		return "", fmt.Errorf("testcert: %s truststore: %w", format, err)
	}
	return write(dir, "truststore", format, data)
}

// WriteKeystore writes the key and its chain into dir and returns the file's
// path. The name depends only on the format and on whether id is a server's or
// a client's, so writing another identity renews the file.
func (id Identity) WriteKeystore(dir string, format Format) (path string, err error) {
	data, err := id.encode(format)
	if err != nil {
		return "", fmt.Errorf("testcert: %s keystore: %w", format, err)
	}
	name := "server"
	if id.Leaf.ExtKeyUsage[0] == x509.ExtKeyUsageClientAuth {
		name = "client"
	}
	return write(dir, name, format, data)
}

func write(dir, name string, format Format, data []byte) (string, error) {
	path := filepath.Join(dir, name+extensions[format])
	return path, os.WriteFile(path, data, 0o600)
}

func (ca *CA) encode(format Format) ([]byte, error) {
	cert := ca.root.Leaf
	switch format {
	case PEM:
		return encodePEM("CERTIFICATE", cert.Raw), nil
	case PKCS12:
		return pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{cert}, Password)
	case JKS:
		return encodeJKS(func(ks keystore.KeyStore) error {
			entry := keystore.TrustedCertificateEntry{CreationTime: validFrom, Certificate: jksCertificate(cert.Raw)}
			return ks.SetTrustedCertificateEntry("ca", entry)
		})
	}
	return nil, errUnknownFormat
}

func (id Identity) encode(format Format) ([]byte, error) {
	chain, key := id.Certificate.Certificate, must(x509.MarshalPKCS8PrivateKey(id.PrivateKey))
	switch format {
	case PEM:
		return append(encodePEM("CERTIFICATE", chain...), encodePEM("PRIVATE KEY", key)...), nil
	case PKCS12:
		issuers := must(x509.ParseCertificates(bytes.Join(chain[1:], nil)))
		return pkcs12.Modern2023.Encode(id.PrivateKey, id.Leaf, issuers, Password)
	case JKS:
		entry := keystore.PrivateKeyEntry{CreationTime: validFrom, PrivateKey: key}
		for _, der := range chain {
			entry.CertificateChain = append(entry.CertificateChain, jksCertificate(der))
		}
		return encodeJKS(func(ks keystore.KeyStore) error {
			return ks.SetPrivateKeyEntry("key", entry, []byte(Password))
		})
	}
	return nil, errUnknownFormat
}

func encodePEM(kind string, blocks ...[]byte) (text []byte) {
	for _, der := range blocks {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...)
	}
	return text
}

func encodeJKS(fill func(keystore.KeyStore) error) ([]byte, error) {
	ks := keystore.New()
	if err := fill(ks); err != nil {
		return nil, err
	}
	var b bytes.Buffer
	err := ks.Store(&b, []byte(Password))
	return b.Bytes(), err
}

func jksCertificate(der []byte) keystore.Certificate {
	return keystore.Certificate{Type: "X.509", Content: der}
}
