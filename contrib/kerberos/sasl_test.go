package kerberos

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/rpc/wire"
)

func TestAnOversizedMessageIsRefusedUnread(t *testing.T) {
	var stream bytes.Buffer
	require.NoError(t, writeMessage(&stream, statusOK, make([]byte, maxPayload+1)))
	_, _, err := readMessage(&stream)
	require.NotNil(t, wire.AsLimit(err))
	require.Equal(t, maxPayload+1, stream.Len())
}

func FuzzReadMessage(f *testing.F) {
	for _, seed := range []string{
		"\x01\x00\x00\x00\x06GSSAPI\x02", "\x05\x00\x00\x00\x00", "\x03\x00\x00\x00\x02\x1b\n", "\x02\xff\xff\xff\xff", "\x02\x00\x00\x00\x09cut", "GET / HTTP/1.1",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		stream := bytes.NewReader(input)
		s, payload, err := readMessage(stream)
		if err != nil {
			require.NotRegexp(t, `[\x00-\x1f]`, err.Error(), "the peer's text is escaped")
			return
		}
		var again bytes.Buffer
		require.NoError(t, writeMessage(&again, s, payload))
		_, err = io.Copy(&again, stream)
		require.NoError(t, err)
		require.Equal(t, input, again.Bytes())
	})
}
