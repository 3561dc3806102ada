package flumechannel

import (
	"bufio"
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"example.com/millrace/agent/internal/smallfile"
)

// The checkpoint file is big-endian words: a header, and then a ring of pointers.
const (
	wordSize       = 8
	headerWords    = 1029
	versionWord    = 0
	orderWord      = 1
	unfinishedWord = 4
)

// A checkpoint is the channel's state at one point of the write order. The zero
// checkpoint is the state before any log.
type checkpoint struct {
	path       string // of the ring
	compressed bool
	order      int64
	head, size int64
	perLog     map[uint32]int64 // the pointers in the ring
	// The transactions that were open. What they had taken is not in the ring.
	puts, takes map[int64][]pointer
}

// readCheckpoint reads all but the ring.
func readCheckpoint(dir string) (*checkpoint, error) {
	c := &checkpoint{path: filepath.Join(dir, "checkpoint"), perLog: map[uint32]int64{}}
	if err := readMessage(c.path+".meta", c.setField); err != nil {
		return nil, err
	}
	if _, err := os.Stat(c.path + ".snappy"); err == nil {
		c.path, c.compressed = c.path+".snappy", true
	}
	var header []int64
	_, err := c.eachWord(0, unfinishedWord+1, func(word uint64) error {
		header = append(header, int64(word))
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case header[versionWord] != format || c.head < 0 || c.size < 0:
		return nil, fmt.Errorf("%s: %w", c.path, errMalformed)
	case header[unfinishedWord] != 0 || header[orderWord] != c.order:
		return nil, fmt.Errorf("%s: Flume did not finish writing it", c.path)
	}
	if c.puts, err = readOpenTransactions(filepath.Join(dir, "inflightputs")); err != nil {
		return nil, err
	}
	if c.takes, err = readOpenTransactions(filepath.Join(dir, "inflighttakes")); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *checkpoint) setField(f field) {
	switch f.tag {
	case 2:
		c.order = f.number
	case 3:
		c.size = f.number
	case 4:
		c.head = f.number
	case 5:
		id, count, _ := twoFields(f.bytes) // verify catches one that is malformed
		c.perLog[uint32(id.number)] = count.number
	}
}

// readOpenTransactions reads a checksum, and then for each transaction its number,
// a count and as many pointers.
func readOpenTransactions(path string) (map[int64][]pointer, error) {
	data, err := smallfile.Read(path, maxSmallFile)
	if err != nil || len(data) == 0 {
		return nil, err
	}
	words := data[min(md5.Size, len(data)):]
	if sum := md5.Sum(words); !bytes.HasPrefix(data, sum[:]) {
		return nil, fmt.Errorf("%s: %w", path, errChecksum)
	}
	open := map[int64][]pointer{}
	for len(words) >= 2*wordSize {
		tx, count := int64(be.Uint64(words)), be.Uint64(words[wordSize:])
		for words = words[2*wordSize:]; count > 0 && len(words) >= wordSize; count, words = count-1, words[wordSize:] {
			open[tx] = append(open[tx], pointer(be.Uint64(words)))
		}
	}
	return open, nil
}

// needs returns an error if the checkpoint has events in a log that is not there.
func (c *checkpoint) needs(logs map[uint32]*log) error {
	for _, id := range slices.Sorted(maps.Keys(c.perLog)) {
		if logs[id] == nil && c.perLog[id] > 0 {
			return fmt.Errorf("%s has %d events in log-%d, which %w", c.path, c.perLog[id], id, ErrMissingLog)
		}
	}
	return nil
}

// verify checks the ring, which has no checksum, against the metadata. It also makes
// sure that this is not the checkpoint of another channel, which could hide every event.
func (c *checkpoint) verify(ctx context.Context, logs map[uint32]*log) error {
	known := false
	for _, l := range logs {
		known = known || l.marks[0].order == c.order || l.marks[1].order == c.order
	}
	if !known {
		return fmt.Errorf("%s: no log refers to this checkpoint", c.path)
	}
	mismatch := fmt.Errorf("%s: it does not match checkpoint.meta", c.path)
	left := maps.Clone(c.perLog)
	err := c.eachQueued(func(p pointer) error {
		left[p.log()]--
		if left[p.log()] < 0 {
			return mismatch
		}
		return ctx.Err()
	})
	for _, count := range left {
		if err == nil && count != 0 {
			return mismatch
		}
	}
	return err
}

// eachQueued visits the ring from its head.
func (c *checkpoint) eachQueued(visit func(pointer) error) error {
	if c.size == 0 {
		return nil
	}
	visitWord := func(word uint64) error { return visit(pointer(word)) }
	done, err := c.eachWord(headerWords+c.head, c.size, visitWord)
	if errors.Is(err, errShort) && c.size-done <= c.head {
		_, err = c.eachWord(headerWords, c.size-done, visitWord)
	}
	return err
}

var errShort = errors.New("it is too short")

// eachWord visits count words from the first on, and returns how many there were.
func (c *checkpoint) eachWord(first, count int64, visit func(uint64) error) (done int64, err error) {
	file, err := os.Open(c.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var from io.Reader = file
	if c.compressed {
		from = &snappyReader{from: file}
		_, err = io.CopyN(io.Discard, from, first*wordSize)
	} else {
		_, err = file.Seek(first*wordSize, io.SeekStart)
	}
	words := bufio.NewReaderSize(from, windowSize)
	for word := make([]byte, wordSize); err == nil && done < count; {
		if _, err = io.ReadFull(words, word); err == nil {
			if err := visit(be.Uint64(word)); err != nil {
				return done, err
			}
			done++
		}
	}
	if errors.Is(err, io.EOF) {
		err = errShort
	}
	if err != nil {
		return done, fmt.Errorf("%s: %w", c.path, err)
	}
	return done, nil
}
