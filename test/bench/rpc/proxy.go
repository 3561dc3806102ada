package rpc

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A proxy forwards TCP connections to a server. It can count bytes, delay responses or hang.
type proxy struct {
	addr, target string
	delay        time.Duration
	close        func()

	sent, received atomic.Int64 // bytes to and from the server
	hung           atomic.Bool  // requests are read and discarded
	discarded      atomic.Int64 // occurrences of marker in those requests
}

// marker lets a hung proxy count events without knowing the protocol.
const marker = "<one event>"

// startProxy starts a proxy to target. The caller must close it.
func startProxy(target string, delay time.Duration) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{addr: listener.Addr().String(), target: target, delay: delay}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return // if the proxy was not closed, its client fails
			}
			running.Go(func() { p.forward(ctx, conn) })
		}
	})
	p.close = func() {
		listener.Close()
		cancel()
		running.Wait()
	}
	return p, nil
}

// forward copies bytes both ways until either side ends, or ctx does.
func (p *proxy) forward(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { client.Close() })()
	var requests sync.WaitGroup
	requests.Go(func() {
		defer server.Close()
		p.forwardRequests(client, server)
	})
	p.forwardResponses(server, client)
	client.Close()
	requests.Wait()
}

func (p *proxy) forwardRequests(client, server net.Conn) {
	buf := make([]byte, 64<<10)
	var unmatched []byte // a marker may span two reads
	for {
		n, err := client.Read(buf)
		if err != nil {
			return
		}
		p.sent.Add(int64(n))
		if p.hung.Load() {
			unmatched = append(unmatched, buf[:n]...)
			p.discarded.Add(int64(bytes.Count(unmatched, []byte(marker))))
			unmatched = unmatched[max(0, len(unmatched)-len(marker)+1):]
		} else if _, err := server.Write(buf[:n]); err != nil {
			return
		}
	}
}

// forwardResponses adds the whole delay. A sleep is enough, because a connection
// has one call at a time, whose response is one short write.
func (p *proxy) forwardResponses(server, client net.Conn) {
	buf := make([]byte, 64<<10)
	for {
		n, err := server.Read(buf)
		if err != nil {
			return
		}
		p.received.Add(int64(n))
		time.Sleep(p.delay)
		if _, err := client.Write(buf[:n]); err != nil {
			return
		}
	}
}
