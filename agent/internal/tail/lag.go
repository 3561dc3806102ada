package tail

import "example.com/millrace/agent/component"

// lag measures what the files hold that could be delivered now. It does no I/O: the
// scanner keeps the sizes up to date, also while the reader waits for a channel.
func (t *Follower) lag() component.Lag {
	t.mu.Lock()
	defer t.mu.Unlock()
	lag := component.Lag{Unit: component.LagBytes, Part: "file", Read: t.bytesRead}
	for s := range t.streams {
		switch {
		case s.file == nil:
		case t.opts.ContainerLogs && s.isUnstarted() && !s.awaitsEnding: // it may wait for an earlier generation
			lag.Add(s.path, s.seen.Pos)
		case s.awaitsEnding, t.waiting.has(s) && !s.archived: // for its writer to end a line or record
			lag.Add(s.path, 0)
		default:
			lag.Add(s.path, s.seen.Pos-s.read.Pos)
		}
	}
	return lag
}
