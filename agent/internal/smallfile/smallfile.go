// Package smallfile reads files that are held in memory whole, such as settings.
package smallfile

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the first limit bytes of a file.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// Text applies and drops a byte order mark at the start of content, so that UTF-16
// becomes UTF-8, and leaves other bytes as they are.
func Text(content []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // what is not valid becomes U+FFFD
	return text
}
