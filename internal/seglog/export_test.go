package seglog

import "runtime"

// AwaitGroup returns once size bytes of records wait for the next write.
func (l *Log) AwaitGroup(size int) {
	for formed := false; !formed; runtime.Gosched() {
		l.groups.mu.Lock()
		formed = len(l.groups.records) == size
		l.groups.mu.Unlock()
	}
}
