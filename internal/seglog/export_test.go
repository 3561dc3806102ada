package seglog

import "runtime"

// AwaitGroup returns once size bytes of records wait for the next write.
func (l *Log) AwaitGroup(size int) {
	for formed := false; !formed; runtime.Gosched() {
		l.gather.mu.Lock()
		formed = l.gather.forming != nil && len(l.gather.forming.records) == size
		l.gather.mu.Unlock()
	}
}
