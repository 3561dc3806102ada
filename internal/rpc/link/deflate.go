package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"

	"github.com/klauspost/compress/flate"
)

// ZlibMagic is the first byte of a zlib stream.
const ZlibMagic = 0x78

// zlibHeader announces deflate with a 32 KiB window and no dictionary.
var zlibHeader = []byte{ZlibMagic, 0x9c}

// ErrNotDeflate means that the peer's bytes are not a zlib stream.
var ErrNotDeflate = errors.New("the stream is not in deflate format")

// A deflateConn carries one zlib stream in each direction, flushed after each
// write. Neither side waits for the end of a stream, where zlib keeps its
// checksum, so this does not spend time computing one.
type deflateConn struct {
	net.Conn
	in       *bufio.Reader
	inflater io.Reader // nil until the peer's header has been read
	deflater flushWriter
	started  bool // whether our header has been written
}

type flushWriter interface {
	io.Writer
	Flush() error
}

func newDeflateConn(conn net.Conn, in *bufio.Reader, level int) (*deflateConn, error) {
	if level == flate.NoCompression {
		return &deflateConn{Conn: conn, in: in, deflater: &storedWriter{out: conn}}, nil
	}
	deflater, err := flate.NewWriter(conn, level)
	return &deflateConn{Conn: conn, in: in, deflater: deflater}, err
}

func (c *deflateConn) Read(p []byte) (int, error) {
	if c.inflater == nil {
		if err := c.readHeader(); err != nil {
			return 0, err
		}
		c.inflater = flate.NewReader(c.in)
	}
	n, err := c.inflater.Read(p)
	if err != nil && errors.As(err, new(flate.CorruptInputError)) {
		return n, fmt.Errorf("%w: %w", ErrNotDeflate, err)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF // peers close without ending the stream; the frame reader detects a truncated frame
	}
	return n, err
}

func (c *deflateConn) readHeader() error {
	const presetDictionary = 0x20
	header, err := c.in.Peek(len(zlibHeader))
	if err != nil {
		return err
	}
	if header[0] != ZlibMagic || binary.BigEndian.Uint16(header)%31 != 0 || header[1]&presetDictionary != 0 {
		return ErrNotDeflate
	}
	_, err = c.in.Discard(len(zlibHeader))
	return err
}

func (c *deflateConn) Write(p []byte) (int, error) {
	if !c.started {
		c.started = true
		if _, err := c.Conn.Write(zlibHeader); err != nil {
			return 0, err
		}
	}
	n, err := c.deflater.Write(p)
	if err != nil {
		return n, err
	}
	return n, c.deflater.Flush()
}

// A storedWriter writes deflate blocks that are not compressed. The library
// can too, but holds a window for each connection to do it.
type storedWriter struct {
	out    io.Writer
	blocks []byte
}

func (w *storedWriter) Write(p []byte) (int, error) {
	for block := range slices.Chunk(p, math.MaxUint16) {
		if len(w.blocks) > 0 { // so that w holds one block at most
			if err := w.Flush(); err != nil {
				return 0, err
			}
		}
		w.appendBlock(block)
	}
	return len(p), nil
}

// Flush ends with an empty block, which tells an inflater to return what it has.
func (w *storedWriter) Flush() error {
	w.appendBlock(nil)
	_, err := w.out.Write(w.blocks)
	w.blocks = w.blocks[:0]
	return err
}

func (w *storedWriter) appendBlock(data []byte) {
	const storedAndNotLast = 0
	w.blocks = append(w.blocks, storedAndNotLast)
	w.blocks = binary.LittleEndian.AppendUint16(w.blocks, uint16(len(data)))
	w.blocks = binary.LittleEndian.AppendUint16(w.blocks, ^uint16(len(data)))
	w.blocks = append(w.blocks, data...)
}
