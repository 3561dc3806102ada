// Package fakedisk is a file system in memory, for tests, that can fill up, fail
// and lose power. It has one flat set of paths, and every directory exists.
package fakedisk

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"example.com/millrace/internal/seglog"
)

// ErrPowerCut is the result of every operation after [Disk.CutPower].
var ErrPowerCut = errors.New("the power is off")

// An Op is a kind of operation that can be made to fail.
type Op string

// The operations.
const (
	Open     Op = "open"
	Read     Op = "read"
	Write    Op = "write"
	Sync     Op = "sync"
	Truncate Op = "truncate"
	Rename   Op = "rename"
	Link     Op = "link"
	Remove   Op = "remove"
	SyncDir  Op = "syncdir"
	Stat     Op = "stat"
)

// A Disk implements [seglog.FS]. It is safe for concurrent use.
type Disk struct {
	mu       sync.Mutex
	random   *rand.Rand
	names    map[string]*inode
	durable  map[string]*inode
	changes  []change // to names, since the last SyncDir
	size     int64
	hook     func(op Op, path string) error
	powerOff bool
}

// A change removes the name from, adds the name to, or both at once.
type change struct {
	from, to string
	node     *inode
}

func (c change) apply(names map[string]*inode) {
	if names[c.from] == c.node {
		delete(names, c.from)
	}
	if c.to != "" {
		names[c.to] = c.node
	}
}

// New returns an empty disk of unlimited size, whose random choices follow from seed.
func New(seed uint64) *Disk {
	return &Disk{
		random: rand.New(rand.NewPCG(seed, 0)), size: math.MaxInt64,
		names: map[string]*inode{}, durable: map[string]*inode{},
	}
}

// Resize sets the most bytes that the files may hold together.
func (d *Disk) Resize(size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.size = size
}

// Used returns the bytes that the files hold.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used()
}

func (d *Disk) used() (bytes int64) {
	seen := map[*inode]bool{}
	for _, node := range d.names {
		if !seen[node] {
			bytes, seen[node] = bytes+int64(len(node.cached)), true
		}
	}
	return bytes
}

// Before sets a hook that runs before each operation, and can fail it. The hook
// may block, and may be called from several goroutines.
func (d *Disk) Before(hook func(op Op, path string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hook = hook
}

// CutPower stops d, and returns the disk that the next boot finds. Each unsynced
// sector and change of name survives with the given probability, whatever the order
// in which they were made.
func (d *Disk) CutPower(survival float64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.powerOff = true
	survives := func() bool { return d.random.Float64() < survival }
	names := maps.Clone(d.durable)
	for _, c := range d.changes {
		if survives() {
			c.apply(names)
		}
	}
	after := New(d.random.Uint64())
	for _, path := range slices.Sorted(maps.Keys(names)) {
		node := names[path]
		node.flush(survives)
		after.names[path] = &inode{cached: slices.Clone(node.stored), stored: slices.Clone(node.stored)}
	}
	after.durable, after.size = maps.Clone(after.names), d.size
	return after
}

// do runs an operation under the lock. work is given the hook's error, so that
// it can fail half way.
func (d *Disk) do(op Op, path string, work func(fault error) error) error {
	d.mu.Lock()
	hook := d.hook
	d.mu.Unlock()
	var err error
	if hook != nil {
		err = hook(op, path)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.powerOff {
		err = ErrPowerCut
	} else if err == nil || op == Write || op == Sync {
		err = work(err)
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: path, Err: err}
	}
	return nil
}

func (d *Disk) change(c change) error {
	if c.node == nil {
		return fs.ErrNotExist
	}
	c.apply(d.names)
	d.changes = append(d.changes, c)
	return nil
}

// MakeDir implements [seglog.FS].
func (d *Disk) MakeDir(string) error { return nil }

// List implements [seglog.FS].
func (d *Disk) List(dir string) (entries []seglog.Entry, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(d.names)) {
		if filepath.Dir(path) == filepath.Clean(dir) {
			entries = append(entries, seglog.Entry{Name: filepath.Base(path), Size: int64(len(d.names[path].cached))})
		}
	}
	return entries, nil
}

// OpenFile implements [seglog.FS].
func (d *Disk) OpenFile(path string, flag int) (opened seglog.File, err error) {
	err = d.do(Open, path, func(error) error {
		if d.names[path] == nil {
			if flag&os.O_CREATE == 0 {
				return fs.ErrNotExist
			}
			_ = d.change(change{to: path, node: &inode{}})
		}
		opened = &file{disk: d, path: path, node: d.names[path]}
		return nil
	})
	return opened, err
}

// Rename implements [seglog.FS].
func (d *Disk) Rename(from, to string) error {
	return d.do(Rename, from, func(error) error { return d.change(change{from: from, to: to, node: d.names[from]}) })
}

// Link implements [seglog.FS].
func (d *Disk) Link(from, to string) error {
	return d.do(Link, from, func(error) error { return d.change(change{to: to, node: d.names[from]}) })
}

// Remove implements [seglog.FS].
func (d *Disk) Remove(path string) error {
	return d.do(Remove, path, func(error) error { return d.change(change{from: path, node: d.names[path]}) })
}

// SyncDir implements [seglog.FS].
func (d *Disk) SyncDir(dir string) error {
	return d.do(SyncDir, dir, func(error) error {
		d.durable, d.changes = maps.Clone(d.names), nil
		return nil
	})
}

// Free implements [seglog.FS].
func (d *Disk) Free(dir string) (free int64, err error) {
	err = d.do(Stat, dir, func(error) error {
		free = max(0, d.size-d.used())
		return nil
	})
	return free, err
}
