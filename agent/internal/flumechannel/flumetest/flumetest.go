// Package flumetest writes directories as Flume's file channel does, for tests that
// must run without Java. It also keeps the queue that Flume would have.
package flumetest

import (
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/event"
)

const (
	put = iota + 1
	take
	rollback
	commit
)

// A Channel is a running Flume. What it has written is on disk after Flush or
// Checkpoint, and leaving it then is as good as a kill.
type Channel struct {
	flumechannel.Dirs
	// MaxFileSize is the size past which a log takes no further record.
	MaxFileSize int
	// Encrypted marks new logs as encrypted.
	Encrypted bool

	t       require.TestingT
	serial  int64 // of transactions and records alike
	lastLog uint32
	logs    [][]*log // of each data directory, oldest first
	queue   []entry
	open    []*Tx
}

type log struct {
	id    uint32
	path  string
	data  []byte
	dirty bool
	marks [4]int64 // position and order, at the last checkpoint and the one before
}

type entry struct {
	pointer uint64
	event   event.Event
}

// New starts a channel in directories that hold none.
func New(t require.TestingT, dirs flumechannel.Dirs) *Channel {
	c := &Channel{Dirs: dirs, MaxFileSize: 1 << 10, t: t, logs: make([][]*log, len(dirs.Data))}
	for i := range c.logs {
		c.roll(i)
	}
	return c
}

func (c *Channel) roll(dir int) *log {
	c.lastLog++
	l := &log{id: c.lastLog, path: filepath.Join(c.Data[dir], fmt.Sprint("log-", c.lastLog)), dirty: true}
	c.logs[dir] = append(c.logs[dir], l)
	return l
}

// Events returns the queue, without what open transactions hold.
func (c *Channel) Events() []event.Event {
	events := make([]event.Event, len(c.queue))
	for i, e := range c.queue {
		events[i] = e.event
	}
	return events
}

// A Tx is a transaction, of puts or of takes.
type Tx struct {
	c       *Channel
	id      int64
	kind    int
	entries []entry
}

// Begin opens a transaction that writes to the data directory of the given index.
func (c *Channel) Begin(dir int) *Tx {
	for c.serial++; int(c.serial)%len(c.Data) != dir; {
		c.serial++
	}
	tx := &Tx{c: c, id: c.serial}
	c.open = append(c.open, tx)
	return tx
}

// Put adds events to the transaction.
func (tx *Tx) Put(events ...event.Event) *Tx {
	tx.kind = put
	for _, e := range events {
		var message []byte
		for _, h := range e.Headers {
			message = bytesField(message, 1, bytesField(bytesField(nil, 1, []byte(h.Key)), 2, []byte(h.Value)))
		}
		payload := field64(bytesField(nil, 1, bytesField(message, 2, e.Body)), 2, int64(crc32.ChecksumIEEE(e.Body)))
		tx.entries = append(tx.entries, entry{tx.write(put, payload), e})
	}
	return tx
}

// Take moves up to n events from the head of the queue to the transaction.
func (tx *Tx) Take(n int) *Tx {
	tx.kind = take
	n = min(n, len(tx.c.queue))
	for _, e := range tx.c.queue[:n] {
		tx.write(take, field32(field32(nil, 1, int64(e.pointer>>32)), 2, int64(uint32(e.pointer))))
	}
	tx.entries, tx.c.queue = append(tx.entries, tx.c.queue[:n]...), tx.c.queue[n:]
	return tx
}

// Commit ends the transaction.
func (tx *Tx) Commit() {
	if len(tx.entries) > 0 {
		tx.write(commit, field32(nil, 1, int64(tx.kind)))
	}
	if tx.kind == put {
		tx.c.queue = append(tx.c.queue, tx.entries...)
	}
	tx.end()
}

// Rollback ends the transaction.
func (tx *Tx) Rollback() {
	tx.write(rollback, nil)
	if tx.kind == take {
		tx.c.queue = slices.Concat(tx.entries, tx.c.queue)
	}
	tx.end()
}

func (tx *Tx) end() { tx.c.open = slices.DeleteFunc(tx.c.open, func(o *Tx) bool { return o == tx }) }

func (tx *Tx) write(kind int64, payload []byte) (pointer uint64) {
	c, dir := tx.c, int(tx.id)%len(tx.c.Data)
	c.serial++
	record := protowire.AppendBytes(nil, field64(field64(field32(nil, 1, kind), 2, tx.id), 3, c.serial))
	record = append(protowire.AppendBytes(record, payload), 0)
	l := c.logs[dir][len(c.logs[dir])-1]
	if len(l.data) > 0 && len(l.data)+len(record) > c.MaxFileSize {
		l = c.roll(dir)
	}
	pointer = uint64(l.id)<<32 | uint64(len(l.data))
	l.data, l.dirty = append(be.AppendUint32(append(l.data, 0x7f), uint32(len(record))), record...), true
	return pointer
}

// Flush writes the logs, each with some fill.
func (c *Channel) Flush() {
	for _, l := range slices.Concat(c.logs...) {
		if !l.dirty {
			continue
		}
		meta := field64(field64(field32(field32(nil, 1, 3), 2, int64(l.id)), 3, l.marks[0]), 4, l.marks[1])
		if c.Encrypted {
			meta = bytesField(meta, 5, bytesField(bytesField(nil, 1, []byte("AESCTRNOPADDING")), 2, []byte("key")))
		}
		c.save(l.path+".meta", protowire.AppendBytes(nil, field64(field64(meta, 6, l.marks[2]), 7, l.marks[3])))
		c.save(l.path, slices.Concat(l.data, slices.Repeat([]byte{0x80}, 100)))
		l.dirty = false
	}
}

// Checkpoint saves the queue, in a ring that wraps around, and deletes the logs
// that Flume then would.
func (c *Channel) Checkpoint() {
	c.serial++
	const headerWords = 1029
	capacity := len(c.queue) + 3
	head := int(c.serial) % capacity
	ring := make([]byte, 8*(headerWords+capacity))
	be.PutUint64(ring, 3)
	be.PutUint64(ring[8:], uint64(c.serial))
	perLog := map[int64]int64{}
	for i, e := range c.queue {
		be.PutUint64(ring[8*(headerWords+(head+i)%capacity):], e.pointer)
		perLog[int64(e.pointer>>32)]++
	}
	meta := field32(field32(field64(field32(nil, 1, 3), 2, c.serial), 3, int64(len(c.queue))), 4, int64(head))
	for _, id := range slices.Sorted(maps.Keys(perLog)) {
		meta = bytesField(meta, 5, field32(field32(nil, 1, id), 2, perLog[id]))
	}
	c.save(filepath.Join(c.Dirs.Checkpoint, "checkpoint"), ring)
	c.save(filepath.Join(c.Dirs.Checkpoint, "checkpoint.meta"), protowire.AppendBytes(nil, meta))
	c.saveOpen("inflightputs", put)
	c.saveOpen("inflighttakes", take)
	for _, logs := range c.logs {
		l := logs[len(logs)-1]
		l.marks, l.dirty = [4]int64{int64(len(l.data)), c.serial, l.marks[0], l.marks[1]}, true
	}
	c.Flush()
	c.deleteOldLogs()
}

func (c *Channel) saveOpen(name string, kind int) {
	var words []byte
	for _, tx := range c.open {
		if tx.kind != kind || len(tx.entries) == 0 {
			continue
		}
		words = be.AppendUint64(be.AppendUint64(words, uint64(tx.id)), uint64(len(tx.entries)))
		for _, e := range tx.entries {
			words = be.AppendUint64(words, e.pointer)
		}
	}
	words = append(words, make([]byte, md5.Size)...)
	sum := md5.Sum(words)
	c.save(filepath.Join(c.Dirs.Checkpoint, name), slices.Concat(sum[:], words))
}

func (c *Channel) deleteOldLogs() {
	oldestInUse := c.lastLog
	inUse := slices.Clone(c.queue)
	for _, tx := range c.open {
		inUse = append(inUse, tx.entries...)
	}
	for _, e := range inUse {
		oldestInUse = min(oldestInUse, uint32(e.pointer>>32))
	}
	for _, logs := range c.logs {
		oldestInUse = min(oldestInUse, logs[len(logs)-1].id)
	}
	for dir := range c.logs {
		for len(c.logs[dir]) > 2 && c.logs[dir][0].id < oldestInUse {
			require.NoError(c.t, os.Remove(c.logs[dir][0].path))
			require.NoError(c.t, os.Remove(c.logs[dir][0].path+".meta"))
			c.logs[dir] = c.logs[dir][1:]
		}
	}
}

func (c *Channel) save(path string, data []byte) {
	require.NoError(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(c.t, os.WriteFile(path, data, 0o600))
}

var be = binary.BigEndian

func field32(dst []byte, tag protowire.Number, value int64) []byte {
	return protowire.AppendFixed32(protowire.AppendTag(dst, tag, protowire.Fixed32Type), uint32(value))
}

func field64(dst []byte, tag protowire.Number, value int64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(dst, tag, protowire.Fixed64Type), uint64(value))
}

func bytesField(dst []byte, tag protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, tag, protowire.BytesType), value)
}
