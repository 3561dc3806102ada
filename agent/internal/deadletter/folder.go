package deadletter

import (
	"errors"
	"os"
	"runtime"
)

// syncFolder makes a new file's name durable, which Windows does unasked.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
