package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// A Framing is a way to delimit messages. Both write a piece as a 4-byte
// big-endian length and its bytes.
type Framing int

const (
	// LengthPrefixed makes one piece of each message, as Thrift does.
	LengthPrefixed Framing = iota
	// Netty writes a serial number and a count of pieces first, as Avro does.
	Netty
)

const (
	lengthSize      = 4
	nettyHeaderSize = 8
	// javaPieceSize is where Java splits an Avro message.
	javaPieceSize = 8 << 10
	minBufferSize = 64
)

// A Frame is one message, with its pieces joined.
type Frame struct {
	Serial  uint32 // zero unless the framing is Netty
	Message []byte
}

// A Meter is asked before memory is allocated for a call.
type Meter interface {
	// Take accounts for n more bytes, and may wait until they are free.
	Take(n int) error
}

// A FrameReader reads frames from a stream.
type FrameReader struct {
	In      *bufio.Reader
	Framing Framing
	Limit   int    // the most bytes in a message
	Meter   Meter  // optional
	Spare   *Spare // optional

	frame     Frame
	begun     bool
	pieces    int // pieces whose length is still to be read
	pieceSize int
	missing   int // bytes of the current piece that are still to be read
	lastSize  int // the size of the last message, which is a safe guess for the next
}

// Next returns the next frame, or [io.EOF] if the stream ends between frames.
// After a timeout it can be called again, and resumes where it was.
func (r *FrameReader) Next() (Frame, error) {
	err := r.fill()
	if errors.Is(err, io.EOF) && r.Begun() {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return Frame{}, err
	}
	frame := r.frame
	r.frame, r.begun, r.lastSize = Frame{}, false, len(frame.Message)
	return frame, nil
}

// Abandon returns as much of the next frame's message as has arrived, which may be none.
// It may follow a failure of Next. The reader cannot be used afterwards.
func (r *FrameReader) Abandon() (Frame, error) {
	if err := r.readHeader(); err != nil {
		return Frame{}, err
	}
	frame := r.frame
	r.frame = Frame{}
	if len(frame.Message) > 0 {
		return frame, nil
	}
	var err error
	frame.Message, err = r.In.Peek(r.In.Buffered())
	if r.missing == 0 { // the piece's length is still unread
		frame.Message = frame.Message[min(lengthSize, len(frame.Message)):]
	}
	return frame, err
}

// Begun reports whether any byte of the next frame has arrived.
func (r *FrameReader) Begun() bool { return r.begun || r.In.Buffered() > 0 }

// Buffered reports whether the rest of the message being read is known to have
// arrived.
func (r *FrameReader) Buffered() bool { return r.pieces == 0 && r.missing <= r.In.Buffered() }

// Claimed estimates the size of the message being read from what its sender
// has announced so far.
func (r *FrameReader) Claimed() int {
	later := int64(r.pieces) * int64(max(r.pieceSize, javaPieceSize))
	return int(min(int64(len(r.frame.Message)+r.missing)+later, int64(r.Limit)))
}

func (r *FrameReader) fill() error {
	err := r.readHeader()
	for err == nil && (r.missing > 0 || r.pieces > 0) {
		if r.missing > 0 {
			err = r.readBytes()
		} else {
			err = r.readLength()
		}
	}
	return err
}

// readHeader does nothing if the frame's header has been read.
func (r *FrameReader) readHeader() error {
	if r.begun {
		return nil
	}
	size := lengthSize
	if r.Framing == Netty {
		size = nettyHeaderSize
	}
	header, err := r.In.Peek(size)
	if err != nil {
		return err
	}
	if r.Framing == LengthPrefixed {
		r.begun, r.pieces = true, 1
		return nil
	}
	// Empty pieces add nothing to the message, so their number needs a bound
	// of its own.
	pieces := int64(binary.BigEndian.Uint32(header[4:]))
	if pieces*lengthSize > int64(r.Limit) {
		return errTooManyBytes(r.Limit)
	}
	r.begun, r.pieces, r.frame.Serial = true, int(pieces), binary.BigEndian.Uint32(header)
	_, err = r.In.Discard(size)
	return err
}

func (r *FrameReader) readLength() error {
	length, err := r.In.Peek(lengthSize)
	if err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(length))
	if size > math.MaxInt32 || size > int64(r.Limit-len(r.frame.Message)) {
		return errTooManyBytes(r.Limit)
	}
	r.pieces--
	r.pieceSize, r.missing = int(size), int(size)
	_, err = r.In.Discard(lengthSize)
	return err
}

func (r *FrameReader) readBytes() error {
	if len(r.frame.Message) == cap(r.frame.Message) {
		if err := r.grow(); err != nil {
			return err
		}
	}
	message := r.frame.Message
	n, err := r.In.Read(message[len(message):min(cap(message), len(message)+r.missing)])
	r.frame.Message = message[:len(message)+n]
	r.missing -= n
	if n > 0 {
		return nil // an error that came with data comes again on the next read
	}
	return err
}

// grow enlarges the buffer toward the claimed size, but only in proportion to
// what this peer has really sent. A steady sender gets one allocation a call.
func (r *FrameReader) grow() error {
	have := len(r.frame.Message)
	allowed := max(2*have, have+r.In.Buffered(), r.lastSize+r.lastSize/4, minBufferSize)
	size := r.Claimed()
	// Stopping at a quarter keeps the last discarded buffer small.
	if quarter := size / 4; size > allowed && have < quarter {
		size = min(allowed, quarter)
	}
	if r.pieces > 0 { // the claim is a guess, and repeated low guesses must not cost a copy each
		size = max(size, min(have+have/4, r.Limit))
	}
	if r.Meter != nil {
		if err := r.Meter.Take(size - have); err != nil {
			return err
		}
	}
	r.frame.Message = append(r.Spare.makeMessage(size), r.frame.Message...)
	return nil
}
