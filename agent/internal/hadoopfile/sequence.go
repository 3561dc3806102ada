package hadoopfile

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"strconv"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// SequenceFile returns a serializer for version 6 of that format. A record's key
// is a LongWritable: the timestamp header or, if that is not a number, the clock.
// Its value is the body, as a Text or else a BytesWritable. With a codec, records
// are compressed in blocks, and each flush ends one.
func SequenceFile(codec *Codec, textValues bool) component.Serializer {
	s := sequenceFile{codec: codec, textValues: textValues}
	if codec != nil {
		return blockSequenceFile{s}
	}
	return s
}

type sequenceFile struct {
	component.NoKeys
	codec      *Codec
	textValues bool
}

func (s sequenceFile) NewEncoder(w io.Writer) (component.Encoder, error) {
	f := sequence{w: w, textValues: s.textValues, sync: [20]byte{0xff, 0xff, 0xff, 0xff}}
	marker := f.sync[4:]
	_, _ = rand.Read(marker) // never fails

	valueClass := "org.apache.hadoop.io.BytesWritable"
	if s.textValues {
		valueClass = "org.apache.hadoop.io.Text"
	}
	header := appendText(appendText([]byte("SEQ\x06"), "org.apache.hadoop.io.LongWritable"), valueClass)
	var encoder component.Encoder
	if s.codec == nil {
		header = append(header, 0, 0)
		encoder = &recordEncoder{sequence: f}
	} else {
		header = appendText(append(header, 1, 1), s.codec.class()) // compressed, and in blocks
		encoder = &blockEncoder{sequence: f, codec: s.codec}
	}
	header = append(binary.BigEndian.AppendUint32(header, 0), marker...) // no metadata
	if _, err := w.Write(header); err != nil {
		return nil, err
	}
	return encoder, nil
}

// A sequence is what the two layouts of a SequenceFile share.
type sequence struct {
	w          io.Writer
	textValues bool
	sync       [20]byte // -1 and the file's marker, by which a reader finds a record
}

const (
	keySize = 8
	// maxBody keeps a record, and a compressed block, within Java's int.
	maxBody = 1 << 30
)

func checkSize(e *event.Event) error {
	if len(e.Body) > maxBody {
		return fmt.Errorf("%w: a SequenceFile holds bodies of up to %d bytes, and this one has %d", component.ErrUnfit, maxBody, len(e.Body))
	}
	return nil
}

func appendKey(dst []byte, e *event.Event) []byte {
	if text, ok := e.Headers.Get("timestamp"); ok {
		if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
			return binary.BigEndian.AppendUint64(dst, uint64(ms))
		}
	}
	return binary.BigEndian.AppendUint64(dst, uint64(time.Now().UnixMilli()))
}

// appendBodyLength appends the part of a value that precedes the body.
func (s *sequence) appendBodyLength(dst []byte, e *event.Event) []byte {
	if s.textValues {
		return appendVInt(dst, len(e.Body))
	}
	return binary.BigEndian.AppendUint32(dst, uint32(len(e.Body)))
}

func appendText(dst []byte, text string) []byte { return append(appendVInt(dst, len(text)), text...) }

// appendVInt appends n, which is not negative, as Hadoop's WritableUtils does:
// in one byte up to 127, or else as -112 minus the number of bytes, followed by those bytes.
func appendVInt(dst []byte, n int) []byte {
	if n <= 127 {
		return append(dst, byte(n))
	}
	size := (bits.Len(uint(n)) + 7) / 8
	dst = append(dst, byte(-112-size))
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}
