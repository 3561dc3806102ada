package lines

import (
	"bufio"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeBOM applies and drops a byte order mark at the start of src, so that
// UTF-16 becomes UTF-8, and leaves other bytes as they are. It waits for the
// first byte.
func DecodeBOM(src io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(src)
	switch first, err := buffered.Peek(1); {
	case err == io.EOF:
		return io.MultiReader(), nil // a second read would block on a terminal
	case err != nil:
		return nil, err
	case first[0] < 0xef: // BOMOverride waits for three bytes, and would hold back a pipe's short line
		return buffered, nil
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), nil
}
