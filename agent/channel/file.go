package channel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/agent/internal/takeover"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

const (
	defaultFileCapacity = 1_000_000
	// minRequiredSpace is Flume's floor for minimumRequiredSpace.
	minRequiredSpace = 1 << 20
)

const fileHelp = "Holds events on disk, and syncs them before it acknowledges. Its files are in the subdirectory " +
	"`millrace` of one of `dataDirs`, and their format differs from Flume's. If it is started on the directories of Flume's file channel, it " +
	"imports their events, as [the runbook](runbook.md) describes. Unlike Flume's, it still drains on a full disk, " +
	"skips a damaged record but keeps its bytes, and limits a batch by `capacity` alone. It cannot encrypt."

type file struct {
	core
	dirs         dirConfig
	options      seglog.Options
	syncEachPut  bool
	syncInterval time.Duration
	encryption   config.Properties

	locks  io.Closer                // guarded by core.mu
	logs   []*logStore              // guarded by core.mu
	active atomic.Pointer[logStore] // the last of logs, which takes the puts; nil while closed
}

func newFile() *file {
	eventsOnly := func(size component.Size) amount { return amount{events: int64(size.Events)} }
	return &file{core: core{amountOf: eventsOnly}, options: seglog.Options{FS: seglog.OS{}}}
}

func (f *file) Keys() []config.Key {
	return append(f.capacityKeys(defaultFileCapacity), f.diskKeys()...)
}

func (f *file) diskKeys() []config.Key {
	const rebuilt = "a lost checkpoint is rebuilt from the data"
	const noReplay = "the channel does not replay its log when it starts"
	return append(f.dirs.keys(),
		config.Size(&f.options.SegmentSize, "maxFileSize", "Size at which a new data file is begun. A value above 8 MiB "+
			"is treated as 8 MiB.").Default(1_623_195_647).Min(1),
		config.Size(&f.options.MinFree, "minimumRequiredSpace", "Free disk space below which puts are refused. A value "+
			"below 1 MiB is treated as 1 MiB.").Default(500<<20),
		config.Bool(&f.syncEachPut, "fsyncPerTransaction", "Whether a put is synced before it is acknowledged. If not, "+
			"a power cut can lose the events of the last fsyncInterval.").Default(true),
		config.Duration(&f.syncInterval, "fsyncInterval", "Seconds between syncs when fsyncPerTransaction is false.").
			Unit(time.Second).Default(5*time.Second),
		config.Prefix(&f.encryption, "encryption.", "Not supported: any such key is an error."),
		config.Unused("checkpointInterval", "the checkpoint is saved every second"),
		config.Unused("checkpointOnClose", "the checkpoint is always saved at a stop"),
		config.Unused("useDualCheckpoints", rebuilt),
		config.Unused("compressBackupCheckpoint", rebuilt),
		config.Unused("use-fast-replay", noReplay),
		config.Unused("use-log-replay-v1", noReplay),
	)
}

func (f *file) Configure(setup *component.Setup) error {
	f.configure(setup, defaultFileCapacity, &budget{bytes: unlimited})
	f.options.Logger = f.log
	checkpointErrors := setup.Counters.Counter("CheckpointWriteErrorCount")
	f.options.OnCheckpointError = func() { checkpointErrors.Add(1) }
	setup.Counters.Counter("CheckpointBackupWriteErrorCount") // Flume has it, but here there is no backup to fail
	f.options.SegmentSize = min(f.options.SegmentSize, seglog.DefaultSegmentSize)
	f.options.MinFree = max(f.options.MinFree, minRequiredSpace)
	if !f.syncEachPut && f.syncInterval > 0 {
		f.options.SyncInterval = f.syncInterval
		setup.Warn("fsyncPerTransaction", "is false, so a power cut can lose acknowledged events")
	}
	err := f.dirs.configure(setup)
	for _, dir := range f.dirs.Data {
		setup.Claim("dataDirs", dir)
	}
	for _, key := range slices.Sorted(maps.Keys(f.encryption)) {
		err = errors.Join(err, &config.ConfigError{
			Key: "encryption." + key, Err: errors.New("the file channel does not support encryption"),
			Want: "no encryption.* settings, and dataDirs on an encrypted volume",
		})
	}
	return err
}

// reportWritable raises the condition that puts fail, or clears it if err is nil.
func (f *file) reportWritable(err error) {
	condition := component.Condition{Kind: "write_failed", Severity: component.Failing}
	if errors.Is(err, seglog.ErrNoSpace) {
		condition.Summary = seglog.ErrNoSpace.Error()
		condition.NextStep = "Free space on the disk of dataDirs, or lower minimumRequiredSpace. Delivering the backlog also frees space."
	}
	f.health.Update(condition, channelError(err))
}

// DirsOnDisk tells "millrace channel" where the events are.
func (f *file) DirsOnDisk() flumechannel.Dirs { return f.dirs.Dirs }

func (f *file) Open(ctx context.Context) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queue.Load() != nil {
		return errOpen
	}
	if f.locks, err = storage.LockData(f.dirs.Data, f.log, f.goroutines); err != nil {
		return err
	}
	err = f.takeover().Run(ctx)
	if err == nil {
		err = f.openLogs()
	}
	if err != nil {
		return errors.Join(err, f.closeLogs(), f.locks.Close())
	}
	return nil
}

func (f *file) takeover() *takeover.Takeover {
	return &takeover.Takeover{
		Flume: f.dirs.Dirs, OwnCheckpoint: f.dirs.checkpointDir != "", Options: f.options, OnDamage: f.reportFlumeDamage,
	}
}

func (f *file) reportFlumeDamage(damage flumechannel.Damage) {
	f.damagedRecords.Add(1)
	f.damagedEvents.Add(damage.Events)
	f.health.ReportLoss(component.Loss{Reason: damagedRecord, Events: damage.Events, Bytes: damage.Length},
		"skipping damage in Flume's log, which is kept", "file", damage.Path, "offset", damage.Offset, "error", damage.Err)
}

func (f *file) openLogs() error {
	active, others, err := storage.ChooseLogDir(f.options.FS, f.dirs.Data)
	if err != nil {
		return err
	}
	var stores []store
	var held amount
	for _, dir := range append([]string{f.stateDir}, others...) {
		saved, err := f.openSaved(dir, f.options)
		if err != nil {
			return err
		}
		if saved != nil {
			f.logs, stores = append(f.logs, saved), append(stores, drainingStore{saved})
			held.events += saved.Status().Events
		}
	}
	options := f.options
	options.AdvisoryMinFree = true // Reserve refuses, so that Overfill can pass it
	options.OnWritable = f.reportWritable
	own, err := f.openLog(active, options)
	if err != nil {
		return err
	}
	f.logs = append(f.logs, own)
	held.events += own.Status().Events
	f.recordDirs(f.options.FS, append(others, active)...)
	f.active.Store(own)
	f.limiter.open(held)
	f.queue.Store(&queue{stores: append(stores, own)})
	return nil
}

// closeLogs says where events are left, since the next configuration may use other
// directories.
func (f *file) closeLogs() (err error) {
	for _, log := range f.logs {
		err = errors.Join(err, log.Close())
		if left := log.Status().Events; left > 0 {
			f.log.Info("undelivered events stay on disk for the next start", "events", left, "directory", log.dir)
		}
	}
	f.logs = nil
	return err
}

// Reserve fails at once if disk space is low, so that the batch is not written to the
// source's other channels either.
func (f *file) Reserve(ctx context.Context, size component.Size, wait time.Duration) error {
	if err := f.status().NoSpace; err != nil {
		return channelError(err)
	}
	return f.core.Reserve(ctx, size, wait)
}

func (f *file) Put(ctx context.Context, events []event.Event, size component.Size, _ *component.Receipt) error {
	return f.put(ctx, size, func() error {
		return channelError(f.active.Load().Append(events))
	})
}

// Flush has nothing to do: a put is in the log, which outlives the process.
func (*file) Flush() {}

func (f *file) Fill() component.Fill {
	fill, status := f.fill(), f.status()
	fill.Bytes = status.Bytes
	fill.Durable = f.options.SyncInterval == 0
	return fill
}

func (f *file) status() seglog.Status {
	if log := f.active.Load(); log != nil {
		return log.Status()
	}
	return seglog.Status{}
}

func (f *file) Close(context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queue.Load() == nil {
		return nil
	}
	f.active.Store(nil)
	f.closeQueue()
	err := f.closeLogs()
	f.updateDirHistory(f.options.FS)
	return errors.Join(err, f.locks.Close())
}

// channelError translates an error of the segment log to the channel's sentinel errors.
func channelError(err error) error {
	switch {
	case errors.Is(err, seglog.ErrNoSpace):
		return fmt.Errorf("%w: %w (see minimumRequiredSpace)", component.ErrFull, err)
	case errors.Is(err, seglog.ErrTooLarge):
		return fmt.Errorf("%w: %w", component.ErrNeverFits, err)
	case errors.Is(err, seglog.ErrClosed):
		return component.ErrClosed
	}
	return err
}
