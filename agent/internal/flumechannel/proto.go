package flumechannel

import (
	"errors"
	"os"

	"google.golang.org/protobuf/encoding/protowire"

	"example.com/millrace/agent/internal/smallfile"
)

var errMalformed = errors.New("it is malformed")

// A field is one field of a Protocol Buffers message. Flume's messages have only
// fixed-width numbers and strings of bytes.
type field struct {
	tag    int
	number int64
	bytes  []byte
}

// eachField calls visit for the fields of message, and reports whether that was
// well formed.
func eachField(message []byte, visit func(field)) bool {
	for len(message) > 0 {
		tag, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return false
		}
		f := field{tag: int(tag)}
		message = message[n:]
		switch kind {
		case protowire.Fixed32Type:
			var value uint32
			value, n = protowire.ConsumeFixed32(message)
			f.number = int64(int32(value))
		case protowire.Fixed64Type:
			var value uint64
			value, n = protowire.ConsumeFixed64(message)
			f.number = int64(value)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(message)
		default:
			return false
		}
		if n < 0 {
			return false
		}
		message = message[n:]
		visit(f)
	}
	return true
}

// twoFields returns the fields 1 and 2 of message, or zero for one that is absent. It reports
// whether message is well formed and has no others.
func twoFields(message []byte) (first, second field, ok bool) {
	known := true
	wellFormed := eachField(message, func(f field) {
		switch f.tag {
		case 1:
			first = f
		case 2:
			second = f
		default:
			known = false
		}
	})
	return first, second, wellFormed && known
}

// readMessage visits the fields of a file that holds a length and a message.
func readMessage(path string, visit func(field)) error {
	data, err := smallfile.Read(path, maxSmallFile)
	if err != nil {
		return err
	}
	if message, n := protowire.ConsumeBytes(data); n < 0 || !eachField(message, visit) {
		return &os.PathError{Op: "read", Path: path, Err: errMalformed}
	}
	return nil
}

// maxSmallFile is enough for four million events in open transactions. A longer file is
// cut off, which its checks then catch.
const maxSmallFile = 32 << 20
