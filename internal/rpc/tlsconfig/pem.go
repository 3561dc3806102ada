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

func openPEM(data []byte) (*store, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// pem.Decode skips a damaged block silently, so the blocks are counted.
	begun := bytes.Count(text, []byte("-----BEGIN"))
	if begun == 0 {
		return nil, errUnknownFormat
	}
	var (
		certs     []*x509.Certificate
		keyBlocks []*pem.Block
	)
	rest := trimLines(text)
	for range begun {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			return nil, errors.New("a PEM block is cut off or damaged")
		}
		switch {
		case block.Type == "CERTIFICATE":
			c, err := parseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("certificate %d: %w", len(certs)+1, err)
			}
			certs = append(certs, c)
		case strings.HasSuffix(block.Type, "PRIVATE KEY"):
			keyBlocks = append(keyBlocks, block)
		}
	}
	return &store{certs: certs, trusted: certs, keys: keyDecrypter(keyBlocks, decryptPEMKey)}, nil
}

// trimLines undoes the indentation and blank lines that pasting adds.
func trimLines(text []byte) []byte {
	trimmed := make([]byte, 0, len(text)+1)
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		trimmed = append(append(trimmed, bytes.TrimSpace(line)...), '\n')
	}
	return trimmed
}

func decryptPEMKey(block *pem.Block, password string) (crypto.PrivateKey, error) {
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
		return nil, errKeyPassword // this encryption does not always detect a wrong password
	}
	return key, nil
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
