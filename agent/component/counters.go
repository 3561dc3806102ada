package component

import (
	"sync"
	"sync/atomic"
)

// Counters are one component's metrics, under the names that Flume's monitoring uses,
// such as ConnectionCreatedCount. They are safe for concurrent use.
type Counters struct {
	mu       sync.Mutex
	counters map[string]*atomic.Int64
	gauges   map[string]func() int64
}

// Counter returns the counter called name, which only increases. Look it up once and
// keep it.
func (c *Counters) Counter(name string) *atomic.Int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counters == nil {
		c.counters = map[string]*atomic.Int64{}
	}
	if c.counters[name] == nil {
		c.counters[name] = new(atomic.Int64)
	}
	return c.counters[name]
}

// Gauge adds a metric that can decrease. read may be called at any time, also while the
// component is closed, and must not use c.
func (c *Counters) Gauge(name string, read func() int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gauges == nil {
		c.gauges = map[string]func() int64{}
	}
	c.gauges[name] = read
}

// Snapshot returns the current values in new maps.
func (c *Counters) Snapshot() (counts, gauges map[string]int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts, gauges = map[string]int64{}, map[string]int64{}
	for name, counter := range c.counters {
		counts[name] = counter.Load()
	}
	for name, read := range c.gauges {
		gauges[name] = read()
	}
	return counts, gauges
}
