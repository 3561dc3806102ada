package supervisor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	"example.com/millrace/agent/internal/smallfile"
	"example.com/millrace/config"
	"example.com/millrace/internal/pace"
)

// settleTime is how long changed files must stay the same before they are loaded.
// The first half of a file can be a valid configuration.
const settleTime = time.Second

// watch reloads the configuration when the content of its files changes.
func (s *Supervisor) watch(ctx context.Context) {
	interval := s.config.ReloadInterval
	if interval < 0 || len(s.config.Options.Files) == 0 {
		return
	}
	for pace.Sleep(ctx, interval) {
		content := digestOf(s.config.Options.Files)
		if content == s.current().seen {
			continue
		}
		if !pace.Sleep(ctx, min(interval, settleTime)) {
			return
		}
		// reloadIf logs its error, and the same content is not tried again.
		_ = s.reloadIf(ctx, func(now digest) bool { return now == content && now != s.current().seen })
	}
}

// A digest is a hash of the content of an agent's files.
type digest [sha256.Size]byte

func digestOf(files []string) digest {
	hash := sha256.New()
	for _, path := range files {
		var content []byte
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() { // reading a pipe would block, or take the configuration from the loader
			content, err = smallfile.Read(path, config.MaxFileSize+1)
		}
		hash.Write(content)
		fmt.Fprintln(hash, len(content), err) // a file that goes missing has changed too
	}
	return digest(hash.Sum(nil))
}
