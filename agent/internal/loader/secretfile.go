package loader

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSecretFile = 1 << 20

var (
	errNoFile    = errors.New("the file does not exist")
	errEmptyFile = errors.New("the file is empty")
)

// An unreadableError is about a secret that exists. A fallback must not hide it.
type unreadableError struct{ error }

// readSecretFile returns the value of ${file:path}. Its error does not repeat the path,
// which the reference shows.
func readSecretFile(path string) (string, error) {
	content, err := readSmallFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errNoFile
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", unreadableError{fmt.Errorf("cannot read the file: %w", err)}
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if text = strings.TrimSpace(text); text == "" {
		return "", cmp.Or(err, errEmptyFile)
	}
	return text, err
}

func readSmallFile(path string) ([]byte, error) {
	// Opening a pipe could block, and a reload could not read it again.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxSecretFile+1))
	if len(content) > maxSecretFile {
		return nil, fmt.Errorf("larger than %d MiB", maxSecretFile>>20)
	}
	return content, err
}
