package tlsconfig

import (
	"crypto/sha1"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const (
	jksPrivateKeyTag = 1
	jksTimestampSize = 8
	// An encrypted key lies between a salt and a digest.
	jksMinKeySize = 2 * sha1.Size
)

// jksLengthsFit reports whether every length and count in a JKS file is backed
// by data. keystore-go 4.5 allocates whatever they claim, so one damaged byte
// could end the process. Later versions do not build with Go 1.25.
func jksLengthsFit(data []byte) bool {
	r := jksReader{String: data}
	var magic, entries uint32
	if !r.ReadUint32(&magic) || !r.ReadUint32(&r.version) || !r.ReadUint32(&entries) {
		return false
	}
	for range entries {
		if !r.skipEntry() {
			return false
		}
	}
	return true
}

type jksReader struct {
	cryptobyte.String
	version uint32
}

func (r *jksReader) skipEntry() bool {
	var tag uint32
	if !r.ReadUint32(&tag) || !r.skipText() || !r.Skip(jksTimestampSize) {
		return false
	}
	certificates := uint32(1)
	if tag == jksPrivateKeyTag && (!r.skipKey() || !r.ReadUint32(&certificates)) {
		return false
	}
	for range certificates {
		if !r.skipCertificate() {
			return false
		}
	}
	return true
}

func (r *jksReader) skipKey() bool {
	encoded, ok := r.readBlock()
	var info, encrypted cryptobyte.String
	return ok && encoded.ReadASN1(&info, asn1.SEQUENCE) && info.SkipASN1(asn1.SEQUENCE) &&
		info.ReadASN1(&encrypted, asn1.OCTET_STRING) && len(encrypted) >= jksMinKeySize
}

func (r *jksReader) skipCertificate() bool {
	namesType := r.version > 1
	if namesType && !r.skipText() {
		return false
	}
	_, ok := r.readBlock()
	return ok
}

func (r *jksReader) skipText() bool { return r.ReadUint16LengthPrefixed(new(cryptobyte.String)) }

func (r *jksReader) readBlock() (block cryptobyte.String, ok bool) {
	var size uint32
	ok = r.ReadUint32(&size) && r.ReadBytes((*[]byte)(&block), int(size))
	return block, ok
}
