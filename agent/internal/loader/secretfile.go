package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"example.com/millrace/agent/internal/smallfile"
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
	text := strings.TrimSpace(string(smallfile.Text(content)))
	if text == "" {
		return "", errEmptyFile
	}
	return text, nil
}

func readSmallFile(path string) ([]byte, error) {
	// Opening a pipe could block, and a reload could not read it again.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	content, err := smallfile.Read(path, maxSecretFile+1)
	if len(content) > maxSecretFile {
		return nil, fmt.Errorf("larger than %d MiB", maxSecretFile>>20)
	}
	return content, err
}
