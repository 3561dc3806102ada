package tlsconfig

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"math/big"
)

// parseCertificate is [x509.ParseCertificate], but takes a negative serial number, as
// Java does. Some authorities have one, and so do the truststores that list them.
// Only a whole program can tell Go to allow it, and this is a library.
func parseCertificate(der []byte) (*x509.Certificate, error) {
	c, refusal := x509.ParseCertificate(der)
	if refusal == nil {
		return c, nil
	}
	var outline struct {
		Signed struct {
			Raw     asn1.RawContent
			Version int `asn1:"optional,explicit,default:0,tag:0"`
			Serial  *big.Int
		}
	}
	if _, err := asn1.Unmarshal(der, &outline); err != nil || outline.Signed.Serial.Sign() >= 0 {
		return nil, refusal
	}

	// Parse a copy with a positive number of the same length. Signatures and
	// comparisons use the raw fields, which get the original bytes.
	serial := marshal(outline.Signed.Serial)
	var number asn1.RawValue
	if _, err := asn1.Unmarshal(serial, &number); err != nil {
		return nil, refusal
	}
	positive := bytes.Clone(serial)
	positive[len(serial)-len(number.Bytes)] = 1
	signed := bytes.Replace(outline.Signed.Raw, serial, positive, 1)
	c, err := x509.ParseCertificate(bytes.Replace(der, outline.Signed.Raw, signed, 1))
	if err != nil {
		return nil, err
	}
	c.Raw, c.RawTBSCertificate, c.SerialNumber = der, outline.Signed.Raw, outline.Signed.Serial
	return c, nil
}
