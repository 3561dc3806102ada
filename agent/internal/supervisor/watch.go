package supervisor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"time"

	"example.com/millrace/config"
	"example.com/millrace/internal/pace"
)

// settleTime is how long changed files must stay the same before they are loaded.
// The first half of a file can be a valid configuration.
const settleTime = time.Second

// watch reloads the configuration when the content of its files changes.
func (s *Supervisor) watch(ctx context.Context) {
	interval := s.config.ReloadInterval
	if interval < 0 || len(s.config.Files) == 0 {
		return
	}
	for pace.Sleep(ctx, interval) {
		content := digestOf(s.config.Files)
		if s.reloader.hasSeen(content) || !pace.Sleep(ctx, min(interval, settleTime)) {
			continue
		}
		// reloadIf logs its error, and the same content is not tried again.
		_ = s.reloadIf(ctx, func(now digest) bool { return now == content && !s.reloader.hasSeen(now) })
	}
}

// A digest is a hash of the content of an agent's files.
type digest [sha256.Size]byte

func digestOf(files []string) digest {
	hash := sha256.New()
	for _, path := range files {
		n, err := copyFile(hash, path)
		fmt.Fprintln(hash, n, err) // a file that goes missing has changed too
	}
	return digest(hash.Sum(nil))
}

func copyFile(w io.Writer, path string) (int64, error) {
	// Reading a pipe would block, or take the configuration from the loader.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return io.Copy(w, io.LimitReader(file, config.MaxFileSize+1))
}
