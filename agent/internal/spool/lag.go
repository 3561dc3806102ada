package spool

import (
	"context"
	"os"
	"slices"
	"time"

	"example.com/millrace/agent/component"
)

// staleListing is the age at which the lag no longer relies on the reader's listing.
const staleListing = 2 * time.Second

// WatchLag publishes the lag until ctx ends. Unlike the other methods, it runs beside Drain.
func (s *Spool) WatchLag(ctx context.Context) {
	m := lagMeter{spool: s}
	s.cfg.Health.WatchLag(ctx, func() component.Lag { return m.measure(ctx) })
}

// A lagMeter adds to the reader's listing the files that have arrived since. The reader
// does not look for those while it has a backlog, which is when they matter.
type lagMeter struct {
	spool    *Spool
	listedAt time.Time           // of the reader's listing that arrivals adds to
	arrivals []component.PartLag // named by their paths
	nextWalk time.Time
}

func (m *lagMeter) measure(ctx context.Context) component.Lag {
	lag, listedAt := m.spool.listedLag()
	if !listedAt.Equal(m.listedAt) {
		m.listedAt, m.arrivals = listedAt, nil
	}
	if began := time.Now(); !listedAt.IsZero() && began.Sub(listedAt) >= staleListing && began.After(m.nextWalk) {
		m.arrivals = m.spool.unlistedFiles(ctx)
		m.nextWalk = time.Now().Add(relistCostFactor * time.Since(began))
	}
	for _, file := range m.arrivals {
		lag.Add(file.Name, file.Unread)
	}
	return lag
}

// listedLag counts no bytes for a file that waits for its writer, or that has failed and
// so has a condition of its own.
func (s *Spool) listedLag() (lag component.Lag, listedAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lag = component.Lag{Unit: component.LagBytes, Part: "file", Read: s.bytesRead}
	for name, e := range s.known {
		if e.state == unsettled && e.hasUnread {
			lag.Add(name, e.stamp.Size-s.progress.readCheckpoint(name).Offset)
		} else if e.state != finished {
			lag.Add(name, 0)
		}
	}
	for i := range lag.Worst {
		lag.Worst[i].Name = s.path(lag.Worst[i].Name)
	}
	return lag, s.listedAt
}

func (s *Spool) unlistedFiles(ctx context.Context) (files []component.PartLag) {
	var names []string
	_ = s.walk(ctx, "", func(name string, isDir bool, _ error) { // the reader reports what cannot be listed
		if !isDir {
			names = append(names, name)
		}
	})
	s.mu.Lock()
	names = slices.DeleteFunc(names, func(name string) bool { return s.known[name] != nil || s.watched.files[name] != nil })
	s.mu.Unlock()
	for _, name := range names {
		if ctx.Err() != nil {
			break
		}
		if info, err := os.Stat(s.path(name)); err == nil && info.Mode().IsRegular() {
			files = append(files, component.PartLag{Name: s.path(name), Unread: info.Size()})
		}
	}
	return files
}
