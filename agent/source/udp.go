package source

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/membudget"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/rpc/tlsconfig"
)

const (
	maxDatagram = 64 << 10
	// maxQueuedBytes bounds the events between the socket and the channels.
	maxQueuedBytes = 16 << 20
	// socketBytes is the receive buffer to request, which absorbs pauses in reading.
	socketBytes = 4 << 20
	// eventOverhead is the memory of an event with one header, besides its text.
	eventOverhead = 80
)

const udpLossHelp = "While the channels are full, 16 MiB of datagrams wait in memory. Further datagrams are dropped. The dropped datagrams, and on Linux the ones that the kernel " +
	"drops, are counted as [lost data](monitoring.md#lost-and-skipped-data)."

// A udpPort is what the UDP sources share: the socket, and the count of drops.
type udpPort struct {
	address
	ssl, filter bool

	drops         dropReporter
	kernelDropped *atomic.Int64
	socket        *net.UDPConn // set by Open
}

func (p *udpPort) unsupportedKeys() []config.Key {
	const unsupported = "Not supported over UDP, so true is an error."
	return []config.Key{
		config.Bool(&p.ssl, tlsconfig.KeySSL, unsupported).Default(false),
		config.Bool(&p.filter, keyIPFilter, unsupported).Default(false),
	}
}

// configure suggests tcpType in the error for a key that needs TCP.
func (p *udpPort) configure(setup *component.Setup, tcpType string) error {
	p.address.configure(setup)
	setup.Listens(component.Listener{Host: p.bind, Port: p.port})
	p.drops = newDropReporter(setup)
	p.kernelDropped = setup.Counters.Counter("KernelDropCount")
	refuse := func(key string, on bool) error {
		if !on {
			return nil
		}
		return &config.ConfigError{Key: key, Value: "true", Err: errors.New("not supported over UDP"), Want: "false, or type = " + tcpType}
	}
	return errors.Join(refuse(tlsconfig.KeySSL, p.ssl), refuse(keyIPFilter, p.filter))
}

func (p *udpPort) Open(ctx context.Context) error {
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", p.withPort(p.port))
	if err != nil {
		return err
	}
	p.socket = socket.(*net.UDPConn)
	_ = p.socket.SetReadBuffer(socketBytes) // the default size works too
	p.reportListening(socket.LocalAddr(), socket.LocalAddr().(*net.UDPAddr).Port)
	return nil
}

// Close reports the datagrams that are still in the socket as lost.
func (p *udpPort) Close(context.Context) error {
	_ = p.socket.SetReadDeadline(time.Now().Add(briefReadWait)) // on a closed socket, the read fails too
	unread, buf := 0, make([]byte, maxDatagram)
	for {
		if _, err := p.socket.Read(buf); err != nil {
			break
		}
		unread++
	}
	if unread > 0 {
		p.drops.report(lossStopped, unread, errStopping)
	}
	return p.socket.Close()
}

// An enqueueFunc appends the items that represent datagram in the queue. It must copy datagram.
type enqueueFunc[T any] func(items []T, datagram []byte, sender netip.AddrPort) []T

// serveDatagrams reads on one goroutine and puts on another, so that the socket
// is still read during a slow put. Whatever arrived meanwhile becomes the next batch.
// The second goroutine calls toEvents on each batch.
func serveDatagrams[T any](ctx context.Context, p *udpPort, out component.Output,
	enqueue enqueueFunc[T], toEvents func([]T) []event.Event,
) error {
	ctx, stop := context.WithCancel(ctx)
	putting, cancel := component.Outlive(ctx, putGrace)
	defer cancel()
	queue := &datagramQueue[T]{ready: pace.NewSignal(), limit: membudget.Share(maxQueuedBytes, 8)}
	put := func(items []T) {
		var events []event.Event
		converted := false
		p.goroutines.Run(func() { events, converted = toEvents(items), true })
		if !converted {
			p.drops.report(lossStopped, len(items), errFailed)
		} else if len(events) > 0 {
			_ = p.drops.put(putting, out, events) // UDP has no response
		}
	}
	var workers sync.WaitGroup
	p.goroutines.Go(&workers, func() {
		for range queue.ready {
			queue.drain(put)
		}
	})
	p.goroutines.Go(&workers, func() { p.watchKernel(ctx) })
	defer workers.Wait()
	defer stop()
	defer close(queue.ready)
	return readDatagrams(ctx, p, enqueue, queue)
}

func readDatagrams[T any](ctx context.Context, p *udpPort, enqueue enqueueFunc[T], queue *datagramQueue[T]) error {
	reading, cancel := component.Outlive(ctx, readGrace)
	defer cancel()
	socket := p.socket
	shortenDeadline := func() { _ = socket.SetReadDeadline(time.Now().Add(finalReadWait)) } // on a closed socket, the read fails too
	defer afterDone(ctx, p.goroutines, shortenDeadline)()

	buf := make([]byte, maxDatagram)
	var items []T
	for reading.Err() == nil {
		if ctx.Err() != nil {
			shortenDeadline()
		}
		n, sender, err := socket.ReadFromUDPAddrPort(buf)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return err
		}
		items = enqueue(items[:0], buf[:n], sender)
		if !queue.add(items, n+len(items)*eventOverhead) {
			p.drops.report(lossQueueFull, len(items), component.ErrFull)
		}
	}
	return nil
}

// watchKernel counts the datagrams that never reach the reader, until ctx ends.
func (p *udpPort) watchKernel(ctx context.Context) {
	var counted int64
	for running := true; running; {
		running = pace.Sleep(ctx, time.Second)
		drops, known := kernelDrops(p.socket)
		if !known {
			return
		}
		if drops > counted {
			p.kernelDropped.Add(drops - counted)
			p.health.ReportLoss(component.Loss{Reason: lossKernelDropped, Events: drops - counted, NextStep: nextStepAfterLoss[lossKernelDropped]},
				"the kernel dropped datagrams: consider raising net.core.rmem_max")
		}
		counted = drops
	}
}

// A datagramQueue is a bounded queue from one goroutine to another.
type datagramQueue[T any] struct {
	ready pace.Signal // sent after each add
	limit int         // of size

	mu    sync.Mutex // guards the fields below
	items []T
	size  int // of those items and of the ones being drained
}

func (b *datagramQueue[T]) add(items []T, size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size+size > b.limit {
		return false
	}
	b.items, b.size = append(b.items, items...), b.size+size
	b.ready.Send()
	return true
}

// drain passes the waiting items to put, in batches.
func (b *datagramQueue[T]) drain(put func([]T)) {
	b.mu.Lock()
	items, size := b.items, b.size
	b.items = nil
	b.mu.Unlock()

	for batch := range slices.Chunk(items, maxLineBatch) {
		put(batch)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size -= size
}
