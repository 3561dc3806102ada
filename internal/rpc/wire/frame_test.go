package wire_test

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/rpc/wire/wiretest"
)

type meter struct {
	bytes, takes int
	err          error
}

func (m *meter) Take(n int) error {
	m.bytes, m.takes = m.bytes+n, m.takes+1
	return m.err
}

func nettyReader(in io.Reader, m *meter) *wire.FrameReader {
	return &wire.FrameReader{In: bufio.NewReader(in), Framing: wire.Netty, Limit: 64 << 20, Meter: m}
}

// A stutterer times out before each byte.
type stutterer struct {
	io.Reader
	ready bool
}

func (s *stutterer) Read(p []byte) (int, error) {
	s.ready = !s.ready
	if s.ready {
		return 0, iotest.ErrTimeout
	}
	return s.Reader.Read(p[:1])
}

func TestFramesAreJoinedAcrossPiecesAndTimeouts(t *testing.T) {
	wiretest.Check(t, func(t *rapid.T) {
		frames := rapid.SliceOf(rapid.SliceOf(rapid.SliceOf(rapid.Byte()))).Draw(t, "frames")
		var stream bytes.Buffer
		for i, pieces := range frames {
			stream.Write(wiretest.NettyFrame(uint32(i), pieces...))
		}
		r := nettyReader(&stutterer{Reader: &stream}, &meter{})
		spare := new(wire.Spare)
		if rapid.Bool().Draw(t, "reuse") {
			r.Spare = spare
		}
		for i, pieces := range frames {
			frame, err := r.Next()
			for err != nil {
				require.ErrorIs(t, err, iotest.ErrTimeout)
				frame, err = r.Next()
			}
			require.EqualValues(t, i, frame.Serial)
			require.Equal(t, string(slices.Concat(pieces...)), string(frame.Message))
			spare.Release()
		}
		require.False(t, r.Begun())
	})
}

func TestOnlyAnEndBetweenFramesIsClean(t *testing.T) {
	frame := wiretest.NettyFrame(1, []byte("one"), nil, []byte("two"))
	for end := range frame {
		_, err := nettyReader(bytes.NewReader(frame[:end]), &meter{}).Next()
		if end == 0 {
			require.ErrorIs(t, err, io.EOF)
		} else {
			require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		}
	}
}

func TestFrameLimitIsExact(t *testing.T) {
	read := func(pieces ...[]byte) error {
		r := nettyReader(bytes.NewReader(wiretest.NettyFrame(1, pieces...)), &meter{})
		r.Limit = 100
		_, err := r.Next()
		return err
	}
	require.NoError(t, read(make([]byte, 60), make([]byte, 40)))
	require.EqualError(t, read(make([]byte, 60), make([]byte, 41)), "over the limit of 100 bytes in a message")
	require.ErrorAs(t, read(make([][]byte, 26)...), new(*wire.LimitError), "empty pieces count too")
}

func TestMemoryFollowsTheBytesThatHaveArrived(t *testing.T) {
	frame := wiretest.NettyFrame(1, make([]byte, 16<<20))
	for _, sent := range []int{13, 100, 10_000, 1 << 20, 5 << 20, len(frame)} {
		var m meter
		allocated := wiretest.Allocated(func() { _, _ = nettyReader(bytes.NewReader(frame[:sent]), &m).Next() })
		require.LessOrEqual(t, m.bytes, 4*sent+64)
		require.Less(t, allocated, 2*m.bytes+1<<18)
	}
}

func TestLowGuessesDoNotCostACopyEach(t *testing.T) {
	var pieces [][]byte
	for left := 100; left > 0; left -= 2 { // each large piece just fills the capacity guessed for all
		pieces = append(pieces, []byte{0}, make([]byte, (left-1)*8192))
	}
	var m meter
	_, err := nettyReader(bytes.NewReader(wiretest.NettyFrame(1, pieces...)), &m).Next()
	require.NoError(t, err)
	require.Less(t, m.takes, 30)
}

func TestAMeterCanRefuse(t *testing.T) {
	_, err := nettyReader(bytes.NewReader(wiretest.NettyFrame(1, []byte("x"))), &meter{err: io.ErrShortBuffer}).Next()
	require.ErrorIs(t, err, io.ErrShortBuffer)
}

func TestQuoteEscapesAndCuts(t *testing.T) {
	require.Equal(t, `"a\n\x1b"`, wire.Quote("a\n\x1b"))
	require.Len(t, wire.Quote(bytes.Repeat([]byte("x"), 1000)), len(`""...`)+200)
}
