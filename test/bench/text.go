package main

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
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/internal/loadgen"
	"example.com/millrace/event"
)

// textClient loads a netcat or http source from this process. It writes bytes
// that it made beforehand, to leave the cores to the agent.
func textClient(_ context.Context, l *lab, c cell) ([]client, error) {
	return []client{func(ctx context.Context, addr string) (sample, error) {
		return runText(ctx, c, addr, l.duration)
	}}, nil
}

// A textLoad is one run of callers that each have a connection.
type textLoad struct {
	batch    int
	calls    [][]byte
	confirm  func(*bufio.Reader) error // reads the answer to one call
	deadline time.Time                 // no call but a caller's first begins after it

	acknowledged atomic.Int64
	latency      loadgen.Histogram
}

func runText(ctx context.Context, c cell, addr string, d time.Duration) (sample, error) {
	load := &textLoad{batch: c.batch, confirm: readStatus}
	encode, caller := httpRequest, load.callInTurn
	if c.source == "netcat" {
		encode, load.confirm = netcatLines, load.readOKs
		if c.batch > 1 {
			caller = load.callAhead
		}
	}
	for batch := range slices.Chunk(c.events(), c.batch) {
		load.calls = append(load.calls, encode(batch))
	}

	ctx, cancel := context.WithTimeout(ctx, d+defaultRequestTimeout)
	defer cancel()
	conns := make([]net.Conn, c.callers)
	for i := range conns {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return sample{}, err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		conns[i] = conn
	}

	begin, errs := time.Now(), make([]error, len(conns))
	load.deadline = begin.Add(d)
	var callers sync.WaitGroup
	for i, conn := range conns {
		callers.Go(func() { errs[i] = caller(conn) })
	}
	callers.Wait()
	events := load.acknowledged.Load()
	return sample{
		acknowledged: events, rate: float64(events) / time.Since(begin).Seconds(),
		p50: microseconds(load.latency.Quantile(0.5)), p99: microseconds(load.latency.Quantile(0.99)),
	}, errors.Join(errs...)
}

// callInTurn waits for each answer.
func (t *textLoad) callInTurn(conn net.Conn) error {
	answers := bufio.NewReader(conn)
	for i, began := 0, time.Now(); i == 0 || began.Before(t.deadline); i++ {
		if _, err := conn.Write(t.calls[i%len(t.calls)]); err != nil {
			return err
		}
		if err := t.confirm(answers); err != nil {
			return err
		}
		ended := time.Now()
		t.latency.Record(ended.Sub(began))
		t.acknowledged.Add(int64(t.batch))
		began = ended
	}
	return nil
}

// callsAhead keeps an agent busy, yet leaves it little to finish after the deadline.
const callsAhead = 64

// callAhead writes on while answers are outstanding. Waiting for each batch would
// time TCP's delayed acknowledgement, since Java sends its answers one by one.
func (t *textLoad) callAhead(conn net.Conn) error {
	written := make(chan struct{}, callsAhead)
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
	answers := bufio.NewReader(conn)
	for range written {
		if readErr != nil {
			continue
		}
		if readErr = t.confirm(answers); readErr != nil {
			conn.Close() // ends the writer
		} else {
			t.acknowledged.Add(int64(t.batch))
		}
	}
	return errors.Join(readErr, writeErr)
}

func netcatLines(events []event.Event) []byte {
	var lines []byte
	for _, e := range events {
		lines = append(append(lines, e.Body...), '\n')
	}
	return lines
}

func (t *textLoad) readOKs(answers *bufio.Reader) error {
	for range t.batch {
		line, err := answers.ReadSlice('\n')
		if err != nil {
			return fmt.Errorf("reading an answer: %w", err)
		}
		if !bytes.Equal(line, []byte("OK\n")) {
			return fmt.Errorf("a line was answered %q", line)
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

func readStatus(answers *bufio.Reader) error {
	resp, err := http.ReadResponse(answers, nil)
	if err != nil {
		return fmt.Errorf("reading an answer: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("a request was answered %s", resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
