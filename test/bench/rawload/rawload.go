// Package textload sends events to a netcat or HTTP source. It encodes its calls
// beforehand, to leave the cores to the agent.
package textload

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

// A textLoad is one run of callers that each have a connection.
type textLoad struct {
	batch        int
	calls        [][]byte
	readResponse func(*bufio.Reader) error // reads the response to one call
	deadline     time.Time                 // after it, a caller begins no call except its first

	acknowledged atomic.Int64
	latency      loadgen.Histogram
}

// Run sends the cell's events to addr for d, and counts those that are acknowledged.
func Run(ctx context.Context, c workload.Cell, addr string, d time.Duration) (measure.Sample, error) {
	load := &textLoad{batch: c.Batch, readResponse: readStatus}
	encode, caller := httpRequest, load.callAndWait
	if c.Source == "netcat" {
		encode, load.readResponse = Lines, load.readOKs
		if c.Batch > 1 {
			caller = load.callPipelined
		}
	}
	for batch := range slices.Chunk(c.Events(), c.Batch) {
		load.calls = append(load.calls, encode(batch))
	}

	ctx, cancel := context.WithTimeout(ctx, d+workload.DefaultRequestTimeout)
	defer cancel()
	conns := make([]net.Conn, c.Callers)
	for i := range conns {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return measure.Sample{}, err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		conns[i] = conn
	}

	begin := time.Now()
	load.deadline = begin.Add(d)
	err := measure.Concurrently(len(conns), func(i int) error { return caller(conns[i]) })
	s := measure.NewSample(load.acknowledged.Load(), time.Since(begin), 0)
	s.P50, s.P99 = float64(load.latency.Quantile(0.5)), float64(load.latency.Quantile(0.99))
	return s, err
}

// callAndWait waits for each response.
func (t *textLoad) callAndWait(conn net.Conn) error {
	responses := bufio.NewReader(conn)
	for i, began := 0, time.Now(); i == 0 || began.Before(t.deadline); i++ {
		if _, err := conn.Write(t.calls[i%len(t.calls)]); err != nil {
			return err
		}
		if err := t.readResponse(responses); err != nil {
			return err
		}
		ended := time.Now()
		t.latency.Record(ended.Sub(began))
		t.acknowledged.Add(int64(t.batch))
		began = ended
	}
	return nil
}

// maxInFlight is enough calls to keep an agent busy, and few enough to finish soon after the deadline.
const maxInFlight = 64

// callPipelined keeps writing while responses are outstanding. Waiting for each batch would
// time TCP's delayed acknowledgement, since Java sends its responses one by one.
func (t *textLoad) callPipelined(conn net.Conn) error {
	written := make(chan struct{}, maxInFlight)
	var writeErr, readErr error
	go func() {
		defer close(written)
		for i := 0; i == 0 || time.Now().Before(t.deadline); i++ {
			if _, writeErr = conn.Write(t.calls[i%len(t.calls)]); writeErr != nil {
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
		if readErr = t.readResponse(responses); readErr != nil {
			conn.Close() // ends the writer
		} else {
			t.acknowledged.Add(int64(t.batch))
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

func (t *textLoad) readOKs(responses *bufio.Reader) error {
	for range t.batch {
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
