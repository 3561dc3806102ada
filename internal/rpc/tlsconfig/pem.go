package tlsconfig

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type pemStore struct {
	certs     []*x509.Certificate
	keyBlocks []*pem.Block
}

func openPEM(data []byte) (store, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// pem.Decode skips a damaged block in silence, so the blocks are counted.
	begun := bytes.Count(text, []byte("-----BEGIN"))
	if begun == 0 {
		return nil, errUnknownFormat
	}
	st := new(pemStore)
	rest := trimLines(text)
	for range begun {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return nil, errors.New("a PEM block is cut off or damaged")
		}
		switch {
		case block.Type == "CERTIFICATE":
			c, err := parseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("certificate %d: %w", len(st.certs)+1, err)
			}
			st.certs = append(st.certs, c)
		case strings.HasSuffix(block.Type, "PRIVATE KEY"):
			st.keyBlocks = append(st.keyBlocks, block)
		}
	}
	return st, nil
}

// trimLines undoes the indentation and blank lines that pasting adds.
func trimLines(text []byte) []byte {
	trimmed := make([]byte, 0, len(text)+1)
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		trimmed = append(append(trimmed, bytes.TrimSpace(line)...), '\n')
	}
	return trimmed
}

func (st *pemStore) anchors() []*x509.Certificate      { return st.certs }
func (st *pemStore) certificates() []*x509.Certificate { return st.certs }

func (st *pemStore) keys(password string) ([]crypto.PrivateKey, error) {
	return decryptEach(st.keyBlocks, func(block *pem.Block) (crypto.PrivateKey, error) {
		if block.Type == "ENCRYPTED PRIVATE KEY" {
			return decryptKeyBag(newBag(oidShroudedKeyBag, block.Bytes), password)
		}
		if block.Headers["DEK-Info"] == "" {
			return parseKey(block.Type, block.Bytes)
		}
		der, err := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // weak, but OpenSSL 1 wrote it by default
		if err != nil {
			return nil, errKeyPassword
		}
		key, err := parseKey(block.Type, der)
		if err != nil {
			return nil, errKeyPassword // this encryption does not always notice one
		}
		return key, nil
	})
}

func parseKey(blockType string, der []byte) (key crypto.PrivateKey, err error) {
	switch blockType {
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(der)
	default:
		key, err = x509.ParsePKCS8PrivateKey(der)
	}
	if err != nil {
		return nil, unusableKey(err)
	}
	return key, nil
}
