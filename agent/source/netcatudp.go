package source

import (
	"bytes"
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
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/lines"
	"example.com/millrace/internal/tlsconfig"
)

var netcatUDPType = component.Type[component.Source]{
	Name:    "netcatudp",
	Aliases: []string{"org.apache.flume.source.NetcatUdpSource"},
	Help: "Makes an event of each line in each UDP datagram, where Flume keeps only the first line and 2,048 bytes. " +
		"Nothing is answered. While the channels are full, up to 16 MiB of events wait in memory; " +
		"those beyond that are dropped, logged and counted in `EventDropCount`. " +
		"Datagrams that the network or the kernel drops cannot be counted.",
	New: func() component.Source { return new(netcatUDP) },
}

const (
	maxDatagram = 64 << 10
	// backlogBytes bounds the events between the socket and the channels.
	backlogBytes = 16 << 20
	// socketBytes is asked of the kernel, to ride out a pause of the reader.
	socketBytes = 4 << 20
	// eventOverhead is the memory of an event with one header, besides its text.
	eventOverhead = 80
)

type netcatUDP struct {
	address
	senderHeader string
	ssl, filter  bool

	dropped *atomic.Int64
	socket  *net.UDPConn // set by Open
}

func (s *netcatUDP) Keys() []config.Key {
	const unsupported = "Not supported over UDP, so true is an error."
	return append(s.keys("0.0.0.0"),
		config.String(&s.senderHeader, "remoteAddress", "Name of a header for the sender, written as /10.0.0.5:40112.").
			Word().Alias("remoteAddressHeader"),
		config.Bool(&s.ssl, tlsconfig.KeySSL, unsupported).Default(false),
		config.Bool(&s.filter, keyIPFilter, unsupported).Default(false))
}

func (s *netcatUDP) Configure(setup *component.Setup) error {
	s.configure(setup)
	s.dropped = setup.Counters.Counter("EventDropCount")
	refuse := func(key string, on bool) error {
		if !on {
			return nil
		}
		return &config.ConfigError{Key: key, Value: "true", Err: errors.New("not supported over UDP"), Want: "false, or type = netcat"}
	}
	return errors.Join(refuse(tlsconfig.KeySSL, s.ssl), refuse(keyIPFilter, s.filter))
}

func (s *netcatUDP) Open(ctx context.Context) error {
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", s.hostPort())
	if err != nil {
		return err
	}
	s.socket = socket.(*net.UDPConn)
	_ = s.socket.SetReadBuffer(socketBytes) // the system's own size works too
	s.announce(socket.LocalAddr(), socket.LocalAddr().(*net.UDPAddr).Port)
	return nil
}

func (s *netcatUDP) Close() error { return s.socket.Close() }

// Run reads on one goroutine and puts on another, so that the socket is emptied
// during a slow put, and whatever came meanwhile is the next batch.
func (s *netcatUDP) Run(ctx context.Context, out component.Output) error {
	ctx, stop := context.WithCancel(ctx)
	putting, cancel := outlive(ctx, putGrace)
	defer cancel()
	queue := &backlog{ready: make(chan struct{}, 1)}
	var putter sync.WaitGroup
	putter.Go(func() {
		defer reportPanic(out)
		for range queue.ready {
			queue.drain(func(events []event.Event) {
				if err := out.PutWait(putting, events); err != nil {
					s.drop(len(events), err)
				}
			})
		}
	})
	defer putter.Wait()
	defer stop()
	defer close(queue.ready)
	return s.read(ctx, queue)
}

func (s *netcatUDP) read(ctx context.Context, queue *backlog) error {
	reading, cancel := outlive(ctx, readGrace)
	defer cancel()
	socket := s.socket
	hurry := func() { _ = socket.SetReadDeadline(time.Now().Add(lastGlance)) } // if it is closed, the read says so
	defer context.AfterFunc(ctx, hurry)()

	buf := make([]byte, maxDatagram)
	var events []event.Event
	for reading.Err() == nil {
		if ctx.Err() != nil {
			hurry()
		}
		n, sender, err := socket.ReadFromUDPAddrPort(buf)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return err
		}
		events = s.appendEvents(events[:0], bytes.Clone(buf[:n]), sender)
		if !queue.add(events, n+len(events)*eventOverhead) {
			s.drop(len(events), component.ErrFull)
		}
	}
	return nil
}

func (s *netcatUDP) appendEvents(events []event.Event, datagram []byte, sender netip.AddrPort) []event.Event {
	for body := range lines.All(bytes.TrimPrefix(datagram, []byte(byteOrderMark))) {
		events = append(events, event.Event{Body: body})
	}
	if len(events) == 0 {
		events = append(events, event.Event{})
	}
	if s.senderHeader != "" {
		from := "/" + netip.AddrPortFrom(sender.Addr().Unmap(), sender.Port()).String()
		for i := range events {
			events[i].Headers = event.Headers{{Key: s.senderHeader, Value: from}}
		}
	}
	return events
}

func (s *netcatUDP) drop(events int, cause error) {
	s.dropped.Add(int64(events))
	s.log.Warn("dropped events", "events", events, "error", cause)
}

// A backlog is a bounded queue from one goroutine to another.
type backlog struct {
	ready chan struct{} // signalled after each add

	mu     sync.Mutex // guards the fields below
	events []event.Event
	size   int // of those events and of the ones being drained
}

func (b *backlog) add(events []event.Event, size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size+size > backlogBytes {
		return false
	}
	b.events, b.size = append(b.events, events...), b.size+size
	select {
	case b.ready <- struct{}{}:
	default:
	}
	return true
}

// drain passes the waiting events to put, in batches.
func (b *backlog) drain(put func([]event.Event)) {
	b.mu.Lock()
	events, size := b.events, b.size
	b.events = nil
	b.mu.Unlock()

	for batch := range slices.Chunk(events, maxLineBatch) {
		put(batch)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size -= size
}
