package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

const (
	lineSize      = 201 // with its LF
	syslogSenders = 4
)

var lineFiller = strings.Repeat(" GET /shop/cart 200", lineSize)[:lineSize]

// appendBatch appends a batch of lines, each the prefix, its number and filler.
func appendBatch(text []byte, prefix string, first int64) []byte {
	for n := range int64(sinkBatch) {
		end := len(text) + lineSize - 1
		text = strconv.AppendInt(append(text, prefix...), first+n, 10)
		text = append(append(text, lineFiller[:end-len(text)]...), '\n')
	}
	return text
}

// feedSyslog sends bytes that it made beforehand, to leave the cores to the agent.
func (c *collector) feedSyslog(ctx context.Context, batches int) (float64, error) {
	addr := c.conf.Addr(flowName)
	if err := flume.AwaitListening(ctx, addr); err != nil {
		return 0, err
	}
	batch := appendBatch(nil, "<134>"+time.Now().Format(time.Stamp)+" web-01 shop[4242]: ", c.given)
	each := batches / syslogSenders
	lines := int64(each * syslogSenders * sinkBatch)
	c.given += lines

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel() // which closes the connections
	begin, errs := time.Now(), make([]error, syslogSenders)
	var senders sync.WaitGroup
	for i := range errs {
		senders.Go(func() { errs[i] = sendRepeatedly(ctx, addr, batch, each) })
	}
	senders.Wait()
	err := errors.Join(errs...)
	if err == nil {
		err = c.awaitTaken(ctx)
	}
	return float64(lines) / time.Since(begin).Seconds(), err
}

// sendRepeatedly leaves its connection open until ctx ends.
func sendRepeatedly(ctx context.Context, addr string, text []byte, times int) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	for range times {
		if _, err := conn.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// feedFile moves a finished file into the source's folder. The clock starts with
// the first output, so that it runs only while the source has more to read.
func (c *collector) feedFile(ctx context.Context, batches int) (float64, error) {
	staged, from := c.in+".next", c.given*lineSize
	sum, err := writeBacklog(staged, c.given, batches)
	if err != nil {
		return 0, err
	}
	c.given += int64(batches * sinkBatch)
	to := c.given * lineSize
	if err := os.Rename(staged, filepath.Join(c.in, fmt.Sprint(c.given, ".log"))); err != nil {
		return 0, err
	}

	_, untimed, err := c.awaitOutput(ctx, from+1)
	if err != nil {
		return 0, err
	}
	if untimed >= to {
		return 0, errors.New("the file was copied before the clock could start")
	}
	begin := time.Now()
	path, _, err := c.awaitOutput(ctx, to)
	if err == nil {
		err = c.awaitTaken(ctx)
	}
	if err != nil {
		return 0, err
	}
	rate := float64(to-untimed) / lineSize / time.Since(begin).Seconds()
	return rate, checkOutput(path, from, sum)
}

// writeBacklog returns the file's checksum. It syncs, so that the disk is idle when the clock starts.
func writeBacklog(path string, first int64, batches int) (uint32, error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var text []byte
	var sum uint32
	for i := range int64(batches) {
		text = appendBatch(text[:0], "", first+i*sinkBatch)
		sum = crc32.Update(sum, crc32.IEEETable, text)
		if _, err := file.Write(text); err != nil {
			return 0, err
		}
	}
	return sum, file.Sync()
}

// awaitOutput returns the sink's one file, and its size, once that is at least the given one.
func (c *collector) awaitOutput(ctx context.Context, least int64) (path string, size int64, err error) {
	err = agentproc.Poll(ctx, func() (bool, error) {
		files, err := os.ReadDir(c.out)
		if len(files) == 0 {
			return false, err
		}
		info, err := files[0].Info()
		if err != nil {
			return false, err
		}
		path, size = filepath.Join(c.out, info.Name()), info.Size()
		return size >= least, nil
	})
	if err != nil {
		return "", 0, fmt.Errorf("the sink has written %d of %d lines: %w", size/lineSize, c.given, err)
	}
	return path, size, nil
}

// checkOutput compares a file, from an offset on, with a checksum. It syncs too,
// or what Java wrote would go to disk in the next contender's time.
func checkOutput(path string, from int64, want uint32) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(from, io.SeekStart); err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if sum.Sum32() != want {
		return errors.New("the sink's lines differ from those that the source was given")
	}
	return file.Sync()
}
