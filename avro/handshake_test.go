package avro_test

import (
	"crypto/md5"
	"slices"
	"testing"

	hamba "github.com/hamba/avro/v2"
	"github.com/stretchr/testify/require"

	"example.com/millrace/idl"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/rpc/wire/wiretest"
)

var (
	flumeHash   = [16]byte([]byte("\x86\xaa\xda\xe2\xc4\x54\x74\xc0\xfe\x93\xff\xd0\xf2\x35\x0a\x65"))
	ownHash     = md5.Sum([]byte(idl.AvroProtocol()))
	strangeHash = md5.Sum([]byte(strangeText))
)

const (
	strangeText = `{"protocol": "Another"}`

	matchClient = 1
	matchNone   = 2
)

func handshake(client [16]byte, protocol string, server [16]byte) []byte {
	optional := long(0)
	if protocol != "" {
		optional = append(long(1), text(protocol)...)
	}
	return slices.Concat(client[:], optional, server[:], long(0))
}

// verdict returns the handshake of a server whose protocol is strange to us.
func verdict(match int) []byte {
	return slices.Concat(long(match), long(1), text(strangeText), long(1), strangeHash[:], long(0))
}

func readOurHandshake(t require.TestingT, r *hamba.Reader) (serverHash [16]byte) {
	var clientHash [16]byte
	r.Read(clientHash[:])
	require.Equal(t, ownHash, clientHash)
	require.EqualValues(t, 1, r.ReadLong())
	require.Equal(t, idl.AvroProtocol(), r.ReadString())
	r.Read(serverHash[:])
	require.Zero(t, r.ReadLong())
	return serverHash
}

func TestResponderJudgesHandshakes(t *testing.T) {
	for name, tc := range map[string]struct {
		handshake []byte
		want      wiretest.Response
	}{
		"Flume's hashes":         {handshake(flumeHash, "", flumeHash), wiretest.Response{Match: "BOTH", Status: "OK"}},
		"our hashes":             {handshake(ownHash, "", ownHash), wiretest.Response{Match: "BOTH", Status: "OK"}},
		"strange, with its text": {handshake(strangeHash, strangeText, ownHash), wiretest.Response{Match: "BOTH", Status: "OK"}},
		"wrong guess at ours":    {handshake(strangeHash, strangeText, strangeHash), wiretest.Response{Match: "CLIENT", Protocol: idl.AvroProtocol(), Status: "OK"}},
		"strange, with no text":  {handshake(strangeHash, "", strangeHash), wiretest.Response{Match: "NONE", Protocol: idl.AvroProtocol()}},
	} {
		t.Run(name, func(t *testing.T) {
			responder := codec.NewResponder()
			exchange := func(handshake []byte) wiretest.Response {
				message := slices.Concat(handshake, long(0), text("appendBatch"), long(0))
				_, store, err := wiretest.ReadCall(responder, wire.Frame{Message: message})
				require.NoError(t, err)
				answer := wiretest.AvroResponse(t, wiretest.Unframe(t, codec, responder.Response(nil, wire.Notice{})).Message, handshake != nil)
				require.Equal(t, answer.Match != "NONE", store)
				return answer
			}
			require.Equal(t, tc.want, exchange(tc.handshake))
			if tc.want.Match == "NONE" {
				require.Equal(t, wiretest.Response{Match: "BOTH", Status: "OK"}, exchange(handshake(strangeHash, strangeText, ownHash)))
			}
			require.Equal(t, wiretest.Response{Status: "OK"}, exchange(nil), "later calls have no handshake")
		})
	}
}

func TestCallerShakesHandsUntilOneMatches(t *testing.T) {
	caller := codec.NewCaller()
	next := func() []byte {
		return wiretest.Unframe(t, codec, wiretest.Call(codec, caller, wire.AppendBatch, nil)).Message
	}
	guess := func() [16]byte { return readOurHandshake(t, hamba.NewReader(nil, 0).Reset(next())) }

	require.Equal(t, flumeHash, guess())
	require.ErrorIs(t, readResponse(caller, wire.Frame{Serial: 1, Message: verdict(matchNone)}), wire.ErrRepeat)
	require.Equal(t, strangeHash, guess())
	require.NoError(t, readResponse(caller, wire.Frame{Serial: 2, Message: append(verdict(matchClient), 0, 0, 0)}))
	require.Equal(t, slices.Concat(long(0), text("appendBatch"), long(0)), next())
	require.NoError(t, readResponse(caller, wire.Frame{Serial: 3, Message: []byte{0, 0, 0}}))
}
