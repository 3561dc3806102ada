package link

import (
	"bytes"
	"compress/zlib"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// A tape is a connection that plays one stream and records the other.
type tape struct {
	net.Conn
	in     io.Reader
	out    bytes.Buffer
	writes int
}

func (t *tape) Read(p []byte) (int, error)  { return t.in.Read(p) }
func (t *tape) Write(p []byte) (int, error) { t.writes++; return t.out.Write(p) }

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestTheStandardLibraryInflatesEachMessageOnceItIsFlushed(t *testing.T) {
	for _, level := range []int{0, 1, 6, 9} {
		var socket tape
		c := New(&socket)
		require.NoError(t, c.StartDeflate(level))
		var inflater io.Reader
		for _, size := range []int{1, 65535, 65536, 3 << 20, 10} {
			socket.writes = 0
			message := noise(size)
			require.NoError(t, c.Queue(message))
			require.NoError(t, c.Flush())
			require.LessOrEqual(t, socket.writes, 1+size/maxPending)
			if inflater == nil {
				var err error
				inflater, err = zlib.NewReader(&socket.out)
				require.NoError(t, err)
			}
			got, err := io.ReadAll(io.LimitReader(inflater, int64(size)))
			require.NoError(t, err)
			require.Equal(t, message, got)
		}
	}
}

func TestAStreamThatIsNeverEndedReadsToEOF(t *testing.T) {
	var stream bytes.Buffer
	w := zlib.NewWriter(&stream)
	_, err := w.Write([]byte("message"))
	require.NoError(t, err)
	require.NoError(t, w.Flush())
	size := stream.Len()

	c := New(&tape{in: &stream})
	require.NoError(t, c.StartDeflate(0))
	got, err := io.ReadAll(c.Reader())
	require.NoError(t, err)
	require.Equal(t, "message", string(got))
	require.EqualValues(t, size, c.Received())
}

func TestOtherBytesAreNotDeflate(t *testing.T) {
	for _, stream := range []string{"\x00\x00\x00\x01", "xyz", "x with a dictionary", "\x78\x9c\xff\xff"} {
		c := New(&tape{in: bytes.NewBufferString(stream)})
		require.NoError(t, c.StartDeflate(0))
		_, err := c.Reader().ReadByte()
		require.ErrorIs(t, err, ErrNotDeflate, "%q", stream)
	}
}

// pipe returns a link that treats its connection as it would a TCP socket.
func pipe(t *testing.T) (*Conn, net.Conn) {
	t.Helper()
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	c := New(near)
	c.socket.resumable = true
	return c, far
}

func TestTheLastLimitHoldsWhetherSoonerOrLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := pipe(t)
		for _, first := range []time.Duration{time.Second, time.Hour} {
			start := time.Now()
			c.SetLimit(start.Add(first))
			c.SetLimit(start.Add(time.Minute))
			_, err := c.Reader().ReadByte()
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			require.Equal(t, time.Minute, time.Since(start))
			c, _ = pipe(t)
		}
		c.SetLimit(time.Now().Add(time.Second))
		c.SetLimit(time.Time{})
		time.AfterFunc(time.Hour, func() { _ = c.Close() })
		_, err := c.Reader().ReadByte()
		require.ErrorIs(t, err, io.ErrClosedPipe)
	})
}

func TestAWriteThatTimedOutCarriesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, far := pipe(t)
		go func() { _, _ = far.Read(make([]byte, 4)) }()
		c.SetLimit(time.Now().Add(time.Second))
		require.NoError(t, c.Queue([]byte("one two")))
		require.ErrorIs(t, c.Flush(), os.ErrDeadlineExceeded)

		c.SetLimit(time.Now().Add(time.Second))
		require.NoError(t, c.Queue([]byte(" three")))
		go func() { _, _ = c.Flush(), c.Close() }()
		rest, err := io.ReadAll(far)
		require.NoError(t, err)
		require.Equal(t, "two three", string(rest))
	})
}
