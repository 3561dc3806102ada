package flumechannel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// ErrMissingLog means that the checkpoint has events in a log that is absent, as
// when a data directory was left out or its disk is not mounted.
var ErrMissingLog = errors.New("is in none of the data directories")

// A Backlog is the events that a file channel still holds. It keeps no file open, and is
// valid as long as Flume does not run on the directories.
type Backlog struct {
	// NoCheckpoint, if not nil, says why no checkpoint could be used. No event is missing
	// then. But if there are several data directories and Flume has deleted old logs, the
	// backlog may include events that it has delivered.
	NoCheckpoint error
	// LogBytes is the size of all records, which is more than that of the events.
	LogBytes int64
	// Uncommitted counts the puts that are left out because Flume stopped before
	// their commit, and so never acknowledged them.
	Uncommitted int64

	logs       map[uint32]*log
	checkpoint *checkpoint
	taken      pointerSet
	// inDoubt has the puts of transactions whose commit may have been lost to damage, by
	// the number of the transaction's last step. They count as committed.
	inDoubt map[int64][]pointer
}

// Check returns the error, if any, with which [Open] would refuse the directories. It
// reads little.
func Check(dirs Dirs) error {
	logs, err := findLogs(dirs.Data)
	if err != nil {
		return err
	}
	if c, invalid := readCheckpoint(dirs.Checkpoint); dirs.Checkpoint != "" && invalid == nil {
		return c.needs(logs)
	}
	return nil
}

// Open reads the checkpoint and the records that follow it. Its errors include
// [ErrEncrypted], [ErrFormat] and [ErrMissingLog].
func Open(ctx context.Context, dirs Dirs) (*Backlog, error) {
	logs, err := findLogs(dirs.Data)
	if err != nil {
		return nil, err
	}
	b := &Backlog{logs: logs, checkpoint: &checkpoint{}, taken: pointerSet{}, inDoubt: map[int64][]pointer{}}
	for _, l := range logs {
		b.LogBytes += l.end
	}
	if err := b.chooseCheckpoint(ctx, dirs); err != nil {
		return nil, err
	}
	if err := b.findTakes(ctx); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Backlog) chooseCheckpoint(ctx context.Context, dirs Dirs) error {
	if dirs.Checkpoint == "" {
		b.NoCheckpoint = errors.New("the checkpoint directory is not known")
		return nil
	}
	candidates := []string{dirs.Checkpoint}
	if _, err := os.Stat(filepath.Join(dirs.Backup, "backupComplete")); dirs.Backup != "" && err == nil {
		candidates = append(candidates, dirs.Backup)
	}
	for _, dir := range candidates {
		c, invalid := readCheckpoint(dir)
		if invalid == nil {
			if err := c.needs(b.logs); err != nil {
				return err
			}
			invalid = c.verify(ctx, b.logs)
		}
		if invalid == nil {
			b.checkpoint, b.NoCheckpoint = c, nil
			return nil
		}
		if errors.Is(invalid, os.ErrPermission) {
			return fmt.Errorf("reading the checkpoint: %w", invalid)
		}
		b.NoCheckpoint = cmp.Or(b.NoCheckpoint, invalid)
	}
	return ctx.Err()
}

// A transaction is one that the replay has not yet seen the end of.
type transaction struct {
	puts, takes []pointer
	lastStep    int64
}

type transactions map[int64]*transaction

func (t transactions) get(tx int64) *transaction {
	if t[tx] == nil {
		t[tx] = &transaction{}
	}
	return t[tx]
}

// openAtCheckpoint returns the transactions that a replay begins with.
func (b *Backlog) openAtCheckpoint() transactions {
	open := transactions{}
	for tx, puts := range b.checkpoint.puts {
		open.get(tx).puts = slices.Clone(puts)
	}
	for tx, takes := range b.checkpoint.takes {
		open.get(tx).takes = slices.Clone(takes)
	}
	return open
}

// apply follows a step, and returns the transaction that it commits, if any.
func (t transactions) apply(s *step) (committed *transaction) {
	switch s.kind {
	case kindPut:
		tx := t.get(s.tx)
		tx.puts, tx.lastStep = append(tx.puts, s.target), s.number
	case kindTake:
		tx := t.get(s.tx)
		tx.takes = append(tx.takes, s.target)
	case kindCommit:
		committed = t[s.tx]
		delete(t, s.tx)
	case kindRollback:
		delete(t, s.tx)
	}
	return committed
}

// findTakes is the first of two replays. With its result, the second can emit each event
// at its commit, and so needs no queue.
func (b *Backlog) findTakes(ctx context.Context) error {
	open := b.openAtCheckpoint()
	var lastDamage int64
	err := merge(ctx, b.logs, b.checkpoint.order, func(s *step) error {
		committed := open.apply(s)
		if s.damage != nil || s.commits == kindPut && committed == nil {
			lastDamage = s.number
		}
		// A later run of Flume may reuse the number of a transaction that a crash left open.
		if committed != nil && s.commits == kindTake {
			for _, p := range committed.takes {
				if l := b.logs[p.log()]; l != nil && p.offset() < l.end {
					b.taken.add(p)
				}
			}
		}
		return nil
	})
	for _, id := range slices.Sorted(maps.Keys(open)) {
		if tx := open[id]; tx.lastStep < lastDamage {
			b.inDoubt[tx.lastStep] = append(b.inDoubt[tx.lastStep], tx.puts...)
		} else {
			b.Uncommitted += int64(len(tx.puts))
		}
	}
	return err
}
