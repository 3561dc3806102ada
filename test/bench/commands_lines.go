package main

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing/fstest"
	"time"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/agent/test/interop"
	"example.com/millrace/event"
)

// A lineFormat writes an event as one line, without its ending.
type lineFormat func(event.Event) []byte

func plainLine(e event.Event) []byte { return bytes.ReplaceAll(e.Body, []byte("\n"), []byte(" ")) }
func jsonLine(e event.Event) []byte  { return eventjson.Append(nil, e) }

// writeLines writes the job's events to a file. They repeat after some megabytes.
func (j commandJob) writeLines(path string, format lineFormat) error {
	distinct := min(j.items, 5000, 1+2e6/j.log.events(1)[0].Size())
	var lines [][]byte
	for _, e := range j.log.events(distinct) {
		lines = append(lines, append(format(e), '\n'))
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for i := range j.items {
		_, _ = out.Write(lines[i%distinct]) // Flush reports any error
	}
	return errors.Join(out.Flush(), file.Close())
}

func (j commandJob) inputPath() string { return filepath.Join(j.dir, "input") }

// toListener writes the input, and returns a trial in which send takes it to millrace listen.
func (j commandJob) toListener(format lineFormat, send client) (trial, error) {
	return func(ctx context.Context) (sample, error) {
		return j.measure(ctx, cell{}, send, ourListener)
	}, j.writeLines(j.inputPath(), format)
}

func sending(format lineFormat, flags ...string) func(context.Context, commandJob) (trial, error) {
	return func(_ context.Context, j commandJob) (trial, error) {
		return j.toListener(format, func(ctx context.Context, addr string) (sample, error) { return j.send(ctx, addr, flags...) })
	}
}

func (j commandJob) send(ctx context.Context, addr string, flags ...string) (sample, error) {
	return j.run(ctx, nil, append([]string{"send", "--to", addr, j.inputPath()}, flags...)...)
}

func listening(flags ...string) func(context.Context, commandJob) (trial, error) {
	return func(_ context.Context, j commandJob) (trial, error) {
		return func(ctx context.Context) (sample, error) { return j.listen(ctx, flags) }, j.writeLines(j.inputPath(), jsonLine)
	}
}

// listen times the receiving end of send --json, which sets the pace.
func (j commandJob) listen(ctx context.Context, flags []string) (sample, error) {
	ports, err := loopback.FreePorts(1)
	if err != nil {
		return sample{}, err
	}
	addr := "127.0.0.1:" + ports[0]
	var printed lineCounter
	c, err := j.start(ctx, &printed, append([]string{"listen", addr}, flags...)...)
	if err != nil {
		return sample{}, err
	}
	if err = flume.AwaitListening(ctx, addr); err == nil {
		_, err = j.send(ctx, addr, "--json")
	}
	memory := peakMemory(c.cmd.Process.Pid)
	_ = c.cmd.Process.Signal(syscall.SIGTERM) // if it has ended, wait tells why
	s, waitErr := c.wait(ctx)
	if err := errors.Join(err, waitErr); err != nil {
		return sample{}, err
	}
	s.clientMemory = memory
	if !bytes.Contains(c.stderr.Bytes(), fmt.Appendf(nil, "received %d event", j.items)) {
		return sample{}, fmt.Errorf("%d events were acknowledged, and listen said:\n%s", j.items, &c.stderr)
	}
	if slices.Contains(flags, "--quiet") {
		return s, nil
	}
	return s, checkCounts(s.acknowledged, int64(printed))
}

func (j commandJob) avroClientFlags(addr string) []string {
	host, port, _ := net.SplitHostPort(addr)
	return []string{"-H", host, "-p", port, "-F", j.inputPath()}
}

func ourAvroClient(_ context.Context, j commandJob) (trial, error) {
	return j.toListener(plainLine, func(ctx context.Context, addr string) (sample, error) {
		return j.run(ctx, nil, append([]string{"avro-client"}, j.avroClientFlags(addr)...)...)
	})
}

//go:embed AvroClient.java
var avroClientSource []byte

// javaAvroClient is timed from cold, as a script would run it.
func javaAvroClient(ctx context.Context, j commandJob) (trial, error) {
	pom, err := interop.Java.ReadFile("pom.xml")
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{"pom.xml": {Data: pom}, "java/AvroClient.java": {Data: avroClientSource}}
	build, err := jvm.Install(ctx, jvm.Project{Name: "flume", Version: flume.Latest, Files: files})
	if err != nil {
		return nil, err
	}
	return j.toListener(plainLine, func(ctx context.Context, addr string) (sample, error) {
		began := time.Now()
		java, err := build.Start([]string{"-Xmx20m"}, "AvroClient") // the limit that flume-ng sets
		if err != nil {
			return sample{}, err
		}
		defer java.Close()
		err = java.Call(ctx, j.avroClientFlags(addr), nil)
		return costOf(j.items, time.Since(began), processCPU(java.PID()), peakMemory(java.PID())), err
	})
}
