package backlog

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
	"time"

	"example.com/millrace/agent/test/bench/measure"
)

const lineSize = 201 // with its LF

var lineFiller = strings.Repeat(" GET /shop/cart 200", lineSize)[:lineSize]

// appendBatch appends a batch of lines, each the prefix, its number and filler.
func appendBatch(text []byte, prefix string, first int64) []byte {
	for n := range int64(batchSize) {
		end := len(text) + lineSize - 1
		text = strconv.AppendInt(append(text, prefix...), first+n, 10)
		text = append(append(text, lineFiller[:end-len(text)]...), '\n')
	}
	return text
}

// feedSyslog sends one encoded batch over and over, to leave the cores to the agent.
func (f *feeder) feedSyslog(ctx context.Context) (measure.Sample, error) {
	batch := appendBatch(nil, "<134>"+time.Now().Format(time.Stamp)+" web-01 shop[4242]: ", f.sent)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel() // closes the connections
	return f.send(ctx, syslogSenders, func(batches int) error { return sendRepeatedly(ctx, f.Addr, batch, batches) })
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

// feedFile moves a finished file into the source's directory. The timing starts with
// the first output, so that it covers only the time in which the source has lines to read.
func (f *feeder) feedFile(ctx context.Context, in, out string) (measure.Sample, error) {
	staged, first := in+".next", f.sent
	sum, err := writeBacklog(staged, first, f.batches)
	if err != nil {
		return measure.Sample{}, err
	}
	f.sent += int64(f.batches * batchSize)
	if err := os.Rename(staged, filepath.Join(in, fmt.Sprint(f.sent, ".log"))); err != nil {
		return measure.Sample{}, err
	}

	var path string // of the sink's one file
	written := measure.Counter{Read: func() (int64, error) {
		files, err := os.ReadDir(out)
		if len(files) == 0 {
			return 0, err
		}
		path = filepath.Join(out, files[0].Name())
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		return info.Size() / lineSize, nil
	}, Pause: time.Millisecond}
	untimed, err := written.AwaitAtLeast(ctx, first+1)
	if err != nil {
		return measure.Sample{}, err
	}
	if untimed >= f.sent {
		return measure.Sample{}, errors.New("the agent finished the file before the timing could start: raise --duration")
	}
	watch := measure.StartStopwatch(f.PID())
	written.Pause = 10 * time.Millisecond
	if err := written.AwaitExactly(ctx, f.sent); err != nil {
		return measure.Sample{}, err
	}
	if err := f.awaitTaken(ctx); err != nil {
		return measure.Sample{}, err
	}
	s := watch.Sample(f.sent - untimed)
	return s, checkOutput(path, first*lineSize, sum)
}

// writeBacklog returns the file's checksum. It syncs, so that the disk is idle when the timing starts.
func writeBacklog(path string, first int64, batches int) (uint32, error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var text []byte
	var sum uint32
	for i := range int64(batches) {
		text = appendBatch(text[:0], "", first+i*batchSize)
		sum = crc32.Update(sum, crc32.IEEETable, text)
		if _, err := file.Write(text); err != nil {
			return 0, err
		}
	}
	return sum, file.Sync()
}

// checkOutput compares a file, from an offset on, with a checksum. It syncs too,
// or else Java's writes would go to disk while the next contender is measured.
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
