package commands

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing/fstest"
	"time"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/agent/test/interop"
	"example.com/millrace/event"
)

// A lineFormat encodes an event as one line, without the LF.
type lineFormat func(event.Event) []byte

func plainLine(e event.Event) []byte { return bytes.ReplaceAll(e.Body, []byte("\n"), []byte(" ")) }
func jsonLine(e event.Event) []byte  { return eventjson.Append(nil, e) }

// writeLines writes the job's events to a file. The same few megabytes of lines repeat.
func (j job) writeLines(path string, format lineFormat) error {
	distinct := min(j.items, 5000, 1+2e6/j.log.Events(1)[0].Size())
	var lines [][]byte
	for _, e := range j.log.Events(distinct) {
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

func (j job) inputPath() string { return filepath.Join(j.dir, "input") }

// toListener writes the input, and returns a trial in which send sends it to millrace listen.
func (j job) toListener(format lineFormat, send harness.Client) (measure.Trial, error) {
	return j.Trial(workload.Cell{}, send, harness.Listener), j.writeLines(j.inputPath(), format)
}

func sending(format lineFormat, flags ...string) preparer {
	return func(_ context.Context, j job) (measure.Trial, error) {
		return j.toListener(format, func(ctx context.Context, addr string) (measure.Sample, error) { return j.send(ctx, addr, flags...) })
	}
}

func (j job) send(ctx context.Context, addr string, flags ...string) (measure.Sample, error) {
	return j.run(ctx, nil, append([]string{"send", "--to", addr, j.inputPath()}, flags...)...)
}

func listening(flags ...string) preparer {
	return func(_ context.Context, j job) (measure.Trial, error) {
		return func(ctx context.Context) (measure.Sample, error) { return j.listen(ctx, flags) }, j.writeLines(j.inputPath(), jsonLine)
	}
}

// listen measures millrace listen. Its sender, send --json, limits the rate.
func (j job) listen(ctx context.Context, flags []string) (measure.Sample, error) {
	var printed lineCounter
	server, err := harness.StartServer(ctx, &printed, j.Millrace, append([]string{"listen"}, flags...)...)
	if err != nil {
		return measure.Sample{}, err
	}
	_, sendErr := j.send(ctx, server.Addr, "--json")
	s, err := server.Finish()
	if err := cmp.Or(sendErr, err, measure.CheckCounts(int64(j.items), s.Events)); err != nil || slices.Contains(flags, "--quiet") {
		return s, err
	}
	return s, measure.CheckCounts(s.Events, int64(printed))
}

func (j job) avroClientFlags(addr string) []string {
	host, port, _ := net.SplitHostPort(addr)
	return []string{"-H", host, "-p", port, "-F", j.inputPath()}
}

func ourAvroClient(_ context.Context, j job) (measure.Trial, error) {
	return j.toListener(plainLine, func(ctx context.Context, addr string) (measure.Sample, error) {
		return j.run(ctx, nil, append([]string{"avro-client"}, j.avroClientFlags(addr)...)...)
	})
}

//go:embed AvroClient.java
var avroClientSource []byte

// javaAvroClient is timed from cold, as a script would run it.
func javaAvroClient(ctx context.Context, j job) (measure.Trial, error) {
	pom, err := interop.Java.ReadFile("pom.xml")
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{"pom.xml": {Data: pom}, "java/AvroClient.java": {Data: avroClientSource}}
	build, err := jvm.Install(ctx, jvm.Project{Name: "flume", Version: flume.Latest, Files: files})
	if err != nil {
		return nil, err
	}
	return j.toListener(plainLine, func(ctx context.Context, addr string) (measure.Sample, error) {
		began := time.Now()
		java, err := build.Start([]string{"-Xmx20m"}, "AvroClient") // the limit that flume-ng sets
		if err != nil {
			return measure.Sample{}, err
		}
		defer java.Close()
		err = java.Call(ctx, j.avroClientFlags(addr), nil)
		s := measure.NewSample(int64(j.items), time.Since(began), measure.CPUTime(java.PID()))
		s.Memory = measure.PeakMemory(java.PID())
		return s, err
	})
}
