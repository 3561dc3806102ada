// Package rawload loads a server with calls that are encoded beforehand, to leave the cores to the server.
package rawload

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/internal/loadgen"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/event"
)

// A load is one run of callers that each have a connection.
type load struct {
	batch        int
	calls        [][]byte
	readResponse func(*bufio.Reader) error // reads the response to one call
	deadline     time.Time                 // after it, a caller begins no call except its first

	acknowledged atomic.Int64
	latency      loadgen.Histogram
}

// Text sends the cell's events to a netcat or HTTP source for d, and counts those that are acknowledged.
func Text(ctx context.Context, c workload.Cell, addr string, d time.Duration) (measure.Sample, error) {
	l := &load{batch: c.Batch, readResponse: readStatus}
	encode, caller := httpRequest, l.callAndWait
	if c.Source == "netcat" {
		encode, l.readResponse = Lines, l.readOKs
		if c.Batch > 1 {
			caller = l.callPipelined
		}
	}
	for batch := range slices.Chunk(c.Events(), c.Batch) {
		l.calls = append(l.calls, encode(batch))
	}
	return l.run(ctx, addr, d, c.Callers, caller)
}

// Fixed sends requests of a fixed size for d, waits for a response to each, and counts each call as one batch of events.
func Fixed(ctx context.Context, s workload.Shape, requestSize, responseSize int, addr string, d time.Duration) (measure.Sample, error) {
	l := &load{batch: s.Batch, calls: [][]byte{make([]byte, requestSize)}, readResponse: func(r *bufio.Reader) error {
		_, err := r.Discard(responseSize)
		return err
	}}
	return l.run(ctx, addr, d, s.Callers, l.callAndWait)
}

func (l *load) run(ctx context.Context, addr string, d time.Duration, callers int, caller func(net.Conn) error) (measure.Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, d+workload.DefaultRequestTimeout)
	defer cancel()
	conns := make([]net.Conn, callers)
	for i := range conns {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return measure.Sample{}, err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		conns[i] = conn
	}

	begin := time.Now()
	l.deadline = begin.Add(d)
	err := measure.Concurrently(len(conns), func(i int) error { return caller(conns[i]) })
	s := measure.NewSample(l.acknowledged.Load(), time.Since(begin), 0)
	s.P50, s.P99 = float64(l.latency.Quantile(0.5)), float64(l.latency.Quantile(0.99))
	return s, err
}

// callAndWait waits for each response.
func (l *load) callAndWait(conn net.Conn) error {
	responses := bufio.NewReader(conn)
	for i, began := 0, time.Now(); i == 0 || began.Before(l.deadline); i++ {
		if _, err := conn.Write(l.calls[i%len(l.calls)]); err != nil {
			return err
		}
		if err := l.readResponse(responses); err != nil {
			return err
		}
		ended := time.Now()
		l.latency.Record(ended.Sub(began))
		l.acknowledged.Add(int64(l.batch))
		began = ended
	}
	return nil
}

// maxInFlight is enough calls to keep an agent busy, and few enough to finish soon after the deadline.
const maxInFlight = 64

// callPipelined keeps writing while responses are outstanding. Waiting for each batch would
// time TCP's delayed acknowledgement, since Java sends its responses one by one.
func (l *load) callPipelined(conn net.Conn) error {
	written := make(chan struct{}, maxInFlight)
	var writeErr, readErr error
	go func() {
		defer close(written)
		for i := 0; i == 0 || time.Now().Before(l.deadline); i++ {
			if _, writeErr = conn.Write(l.calls[i%len(l.calls)]); writeErr != nil {
				return
			}
			written <- struct{}{}
		}
	}()
	responses := bufio.NewReader(conn)
	for range written {
		if readErr != nil {
			continue
		}
		if readErr = l.readResponse(responses); readErr != nil {
			conn.Close() // ends the writer
		} else {
			l.acknowledged.Add(int64(l.batch))
		}
	}
	return errors.Join(readErr, writeErr)
}

// Lines returns the bodies of events, one on each line.
func Lines(events []event.Event) []byte {
	var lines []byte
	for _, e := range events {
		lines = append(append(lines, e.Body...), '\n')
	}
	return lines
}

func (l *load) readOKs(responses *bufio.Reader) error {
	for range l.batch {
		line, err := responses.ReadSlice('\n')
		if err != nil {
			return fmt.Errorf("reading a response: %w", err)
		}
		if !bytes.Equal(line, []byte("OK\n")) {
			return fmt.Errorf("the response to a line was %q", line)
		}
	}
	return nil
}

func httpRequest(events []event.Event) []byte {
	type jsonEvent struct {
		Headers map[string]string `json:"headers"`
		Body    string            `json:"body"`
	}
	batch := make([]jsonEvent, len(events))
	for i, e := range events {
		batch[i] = jsonEvent{e.Headers.Map(), string(e.Body)}
	}
	body, _ := json.Marshal(batch) // strings cannot fail
	return fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json; charset=utf-8\r\n"+
		"Content-Length: %d\r\n\r\n%s", len(body), body)
}

func readStatus(responses *bufio.Reader) error {
	resp, err := http.ReadResponse(responses, nil)
	if err != nil {
		return fmt.Errorf("reading a response: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the response to a request was %s", resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
