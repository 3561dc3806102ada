package krb5

import (
	"crypto/sha256"
	"errors"
	"sync"
	"time"
)

// maxRemembered allows over 800 new connections a second, with the usual clock skew of 5 minutes.
const maxRemembered = 1 << 19

// seenRequests belongs to the process, so that a request cannot be replayed at another
// port of the same principal, or after a reload.
var seenRequests replayCache

// A replayCache remembers each valid request until it is too old to be accepted. The
// library's own starts a goroutine that never ends, and can accept a request twice at once.
type replayCache struct {
	mu      sync.Mutex // guards the fields below
	seen    map[requestHash]struct{}
	entries []replayEntry // oldest first
}

type requestHash [16]byte

type replayEntry struct {
	hash    requestHash
	expires time.Time
}

func (c *replayCache) add(request []byte, clockSkew time.Duration) error {
	sum := sha256.Sum256(request)
	hash := requestHash(sum[:])
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for len(c.entries) > 0 && now.After(c.entries[0].expires) {
		delete(c.seen, c.entries[0].hash)
		c.entries = c.entries[1:]
	}
	if _, seen := c.seen[hash]; seen {
		return errors.New("the same Kerberos request was already received, so this may be a replay attack")
	}
	if len(c.entries) >= maxRemembered {
		return errors.New("the Kerberos replay cache is full, after too many recent connections: try again later")
	}
	if c.seen == nil {
		c.seen = map[requestHash]struct{}{}
	}
	// The request's time may be ahead by the skew, and it is valid until it is as far behind.
	c.seen[hash], c.entries = struct{}{}, append(c.entries, replayEntry{hash, now.Add(2 * clockSkew)})
	return nil
}
