package avro

import (
	"crypto/md5"
	"sync"

	"github.com/hamba/avro/v2"

	"example.com/millrace/idl"
)

// A hash identifies a protocol: it is the MD5 of its text.
type hash = [md5.Size]byte

var (
	ownText = idl.AvroProtocol()
	ownHash = md5.Sum([]byte(ownText))
	// flumeHash is that of Flume 1.x, whose text differs from ours but
	// describes the same protocol. Knowing it saves sending the protocol's text.
	flumeHash = hash{0x86, 0xaa, 0xda, 0xe2, 0xc4, 0x54, 0x74, 0xc0, 0xfe, 0x93, 0xff, 0xd0, 0xf2, 0x35, 0x0a, 0x65}
)

func known(h hash) bool { return h == ownHash || h == flumeHash }

// A match is the result of a handshake.
type match int

const (
	matchBoth   match = iota // each side has the other's protocol
	matchClient              // the call ran, and the server's text comes with the response
	matchNone                // the call did not run: the server needs the client's text
)

var matchNames = [...]string{"BOTH", "CLIENT", "NONE"}

// The two records of a handshake, as the Avro specification defines them. Each
// is parsed with a cache of its own, to leave the library's global one alone.
var (
	requestSchema = lazySchema(`{"type": "record", "name": "HandshakeRequest", "fields": [
		{"name": "clientHash", "type": {"type": "fixed", "name": "MD5", "size": 16}},
		{"name": "clientProtocol", "type": ["null", "string"]},
		{"name": "serverHash", "type": "MD5"},
		{"name": "meta", "type": ["null", {"type": "map", "values": "bytes"}]}]}`)
	responseSchema = lazySchema(`{"type": "record", "name": "HandshakeResponse", "fields": [
		{"name": "match", "type": {"type": "enum", "name": "HandshakeMatch", "symbols": ["BOTH", "CLIENT", "NONE"]}},
		{"name": "serverProtocol", "type": ["null", "string"]},
		{"name": "serverHash", "type": ["null", {"type": "fixed", "name": "MD5", "size": 16}]},
		{"name": "meta", "type": ["null", {"type": "map", "values": "bytes"}]}]}`)
)

type handshakeRequest struct {
	ClientHash     hash               `avro:"clientHash"`
	ClientProtocol *string            `avro:"clientProtocol"`
	ServerHash     hash               `avro:"serverHash"`
	Meta           *map[string][]byte `avro:"meta"`
}

type handshakeResponse struct {
	Match          string             `avro:"match"`
	ServerProtocol *string            `avro:"serverProtocol"`
	ServerHash     *hash              `avro:"serverHash"`
	Meta           *map[string][]byte `avro:"meta"`
}

// appendHandshakeRequest always includes our text, so that no server needs a
// second trip.
func appendHandshakeRequest(dst []byte, serverHash hash) []byte {
	request := handshakeRequest{ClientHash: ownHash, ClientProtocol: &ownText, ServerHash: serverHash}
	return append(dst, must(avro.Marshal(requestSchema(), request))...)
}

func appendHandshakeResponse(dst []byte, m match) []byte {
	response := handshakeResponse{Match: matchNames[m]}
	if m != matchBoth {
		response.ServerProtocol, response.ServerHash = &ownText, &ownHash
	}
	return append(dst, must(avro.Marshal(responseSchema(), response))...)
}

// handshakeRequest reads a client's handshake and returns its result. A client's text
// is not parsed: every version of Flume encodes events in the same way.
func (r *reader) handshakeRequest() match {
	clientHash := r.hash()
	hasText := r.present()
	if hasText {
		r.bytes()
	}
	serverHash := r.hash()
	if r.present() {
		r.skipMetadata()
	}
	switch {
	case !hasText && !known(clientHash):
		return matchNone
	case !known(serverHash):
		return matchClient
	default:
		return matchBoth
	}
}

// handshakeResponse reads a handshake's result, and its hash if it sent one.
func (r *reader) handshakeResponse(serverHash *hash) match {
	m := match(r.index(len(matchNames)))
	if r.present() {
		r.bytes()
	}
	if r.present() {
		*serverHash = r.hash()
	}
	if r.present() {
		r.skipMetadata()
	}
	return m
}

func (r *reader) hash() (h hash) {
	copy(h[:], r.Bytes(md5.Size))
	return h
}

func lazySchema(text string) func() avro.Schema {
	return sync.OnceValue(func() avro.Schema { return must(avro.ParseWithCache(text, "", &avro.SchemaCache{})) })
}

// must is for operations on the constants of this file, which cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
