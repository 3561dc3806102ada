package producer

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
)

// An ID is a random prefix that names the producer, a dash, and the event's
// number, both in hexadecimal. Those of one producer sort in order of sending.
const (
	idPrefixBytes = 12
	idNumberStart = 2*idPrefixBytes + len("-")
	idLen         = idNumberStart + 2*8
)

// An idSource holds the latest ID.
type idSource [idLen]byte

func newIDSource() (s idSource) {
	var prefix [idPrefixBytes]byte
	rand.Read(prefix[:])
	s[hex.Encode(s[:], prefix[:])] = '-'
	return s
}

// id returns the ID of the event with that number, valid until the next call.
func (s *idSource) id(number uint64) []byte {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], number)
	hex.Encode(s[idNumberStart:], raw[:])
	return s[:]
}
