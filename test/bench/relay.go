package main

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A relay stands in front of a server, to count bytes, delay answers or hang.
type relay struct {
	listener net.Listener
	target   string
	delay    time.Duration

	sent, answered atomic.Int64 // bytes
	hung           atomic.Bool  // requests are read and go no further
	swallowed      atomic.Int64 // occurrences of marker in those requests
}

// marker lets a hung relay count events without knowing the protocol.
const marker = "<one event>"

// withRelay runs a relay to target for the duration of use.
func withRelay(target string, delay time.Duration, use func(*relay) error) error {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return err
	}
	r := &relay{listener: listener, target: target, delay: delay}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return // the client reports a relay that is gone
			}
			running.Go(func() { r.join(ctx, conn) })
		}
	})
	defer running.Wait()
	defer stop()
	defer listener.Close()
	return use(r)
}

func (r *relay) addr() string { return r.listener.Addr().String() }

// join carries bytes both ways until either side ends, or ctx does.
func (r *relay) join(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { client.Close() })()
	var requests sync.WaitGroup
	requests.Go(func() {
		defer server.Close()
		r.carryRequests(client, server)
	})
	r.carryAnswers(server, client)
	client.Close()
	requests.Wait()
}

func (r *relay) carryRequests(client, server net.Conn) {
	buf := make([]byte, 64<<10)
	var unmatched []byte // a marker may straddle reads
	for {
		n, err := client.Read(buf)
		if err != nil {
			return
		}
		r.sent.Add(int64(n))
		if r.hung.Load() {
			unmatched = append(unmatched, buf[:n]...)
			r.swallowed.Add(int64(bytes.Count(unmatched, []byte(marker))))
			unmatched = unmatched[max(0, len(unmatched)-len(marker)+1):]
		} else if _, err := server.Write(buf[:n]); err != nil {
			return
		}
	}
}

// carryAnswers bears the whole delay. A sleep is enough, because a connection
// has one call at a time, whose answer is one short write.
func (r *relay) carryAnswers(server, client net.Conn) {
	buf := make([]byte, 64<<10)
	for {
		n, err := server.Read(buf)
		if err != nil {
			return
		}
		r.answered.Add(int64(n))
		time.Sleep(r.delay)
		if _, err := client.Write(buf[:n]); err != nil {
			return
		}
	}
}
