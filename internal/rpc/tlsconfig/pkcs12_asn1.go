package tlsconfig

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"unicode/utf16"
)

// This file takes apart and puts together the outer layers of a PKCS12 file
// (RFC 7292). It decrypts nothing.

var (
	oidData            = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidKeyBag          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 1}
	oidShroudedKeyBag  = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
	oidCertBag         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 3}
	oidX509Certificate = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 22, 1}
	oidSHA256          = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1}
)

type pfx struct {
	Version  int
	AuthSafe contentInfo
	MAC      macData `asn1:"optional"`
}

type macData struct {
	Digest struct {
		Algorithm pkix.AlgorithmIdentifier
		Sum       []byte
	}
	Salt []byte
}

// A contentInfo is a type and a value. Decoding drops any fields after those.
type contentInfo struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue `asn1:"tag:0,explicit"`
}

// A safeBag, without its attributes, has the same form.
type safeBag = contentInfo

func newBag(kind asn1.ObjectIdentifier, der []byte) safeBag {
	return safeBag{Type: kind, Value: asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: der}}
}

// list decodes the sequence inside content of the type oidData.
func (c contentInfo) list() (items []contentInfo, err error) {
	var der []byte
	if _, err := asn1.Unmarshal(c.Value.Bytes, &der); err != nil {
		return nil, err
	}
	if _, err := asn1.Unmarshal(der, &items); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(items, func(item contentInfo) bool { return len(item.Value.Bytes) == 0 }) {
		return nil, errors.New("the PKCS12 file is malformed: an ASN.1 element is empty")
	}
	return items, nil
}

type pfxParts struct {
	encrypted         []contentInfo // certificates, as keytool and OpenSSL write them
	certBags, keyBags []safeBag
}

func splitPFX(data []byte) (parts pfxParts, err error) {
	var file pfx
	if _, err := asn1.Unmarshal(data, &file); err != nil {
		return parts, err
	}
	contents, err := file.AuthSafe.list()
	if err != nil {
		return parts, err
	}
	for _, content := range contents {
		if !content.Type.Equal(oidData) {
			parts.encrypted = append(parts.encrypted, content)
			continue
		}
		bags, err := content.list()
		if err != nil {
			return parts, err
		}
		for _, bag := range bags {
			switch {
			case bag.Type.Equal(oidCertBag):
				parts.certBags = append(parts.certBags, bag)
			case bag.Type.Equal(oidKeyBag), bag.Type.Equal(oidShroudedKeyBag):
				parts.keyBags = append(parts.keyBags, bag)
			}
		}
	}
	return parts, nil
}

// joinPFX returns a file of the given parts, with a MAC that password satisfies.
func joinPFX(encrypted []contentInfo, bags []safeBag, password string) []byte {
	plain := newBag(oidData, marshal(marshal(bags)))
	contents := marshal(append(slices.Clip(encrypted), plain))

	file := pfx{Version: 3, AuthSafe: newBag(oidData, marshal(contents))}
	mac := hmac.New(sha256.New, macKey(password))
	mac.Write(contents)
	file.MAC.Digest.Algorithm.Algorithm, file.MAC.Digest.Sum = oidSHA256, mac.Sum(nil)
	return marshal(file)
}

// macKey is appendix B.2 of the RFC for one round and no salt: the file never
// leaves memory, so its MAC need not be strong.
func macKey(password string) []byte {
	const purposeMAC = 3
	var text []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		text = binary.BigEndian.AppendUint16(text, unit)
	}
	input := bytes.Repeat([]byte{purposeMAC}, sha256.BlockSize)
	for i := 0; i < len(text) || i%sha256.BlockSize != 0; i++ {
		input = append(input, text[i%len(text)])
	}
	key := sha256.Sum256(input)
	return key[:]
}

// The placeholders fill the half of an envelope that is not being decoded. They
// are dropped afterwards and never trusted or presented.
var (
	placeholderSigner = sync.OnceValue(func() ed25519.PrivateKey {
		return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	})
	placeholderKey = sync.OnceValue(func() safeBag {
		return newBag(oidKeyBag, must(x509.MarshalPKCS8PrivateKey(placeholderSigner())))
	})
	placeholderCertificate = sync.OnceValue(func() safeBag {
		key, blank := placeholderSigner(), new(x509.Certificate)
		der := must(x509.CreateCertificate(rand.Reader, blank, blank, key.Public(), key))
		return newBag(oidCertBag, marshal(newBag(oidX509Certificate, marshal(der))))
	})
)

// marshal encodes a value that is constant or was itself decoded.
func marshal(value any) []byte { return must(asn1.Marshal(value)) }

func must(der []byte, err error) []byte {
	if err != nil {
		panic("tlsconfig: " + err.Error())
	}
	return der
}
