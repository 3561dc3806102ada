package source

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/agent/source/internal/syslog"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

var syslogUDPType = component.Type[component.Source]{
	Name:    "syslogudp",
	Aliases: []string{"org.apache.flume.source.SyslogUDPSource"},
	Help:    "Makes an event of each syslog datagram, with the headers of `syslogtcp`. " + udpLossHelp,
	New:     func() component.Source { return new(syslogUDP) },
}

// syslogChunkSize is the size of the buffers into which queued datagrams are copied.
const syslogChunkSize = 4 * maxDatagram

type syslogUDP struct {
	udpPort
	syslogEvents
	format syslogFormat
}

type syslogDatagram struct {
	text   []byte
	sender netip.Addr
}

func (s *syslogUDP) Keys() []config.Key {
	return slices.Concat([]config.Key{s.optionalBindKey("host", "bind"), s.portKey()},
		s.eventKeys(maxDatagram), s.format.keys(), s.unsupportedKeys())
}

func (s *syslogUDP) Configure(setup *component.Setup) (err error) {
	s.configureEvents(setup)
	s.parser.Format, err = s.format.build(setup)
	return errors.Join(err, s.configure(setup, "syslogtcp"))
}

// Run parses on the goroutine that puts, so that neither a slow pattern nor a
// slow name server delays reading the socket.
func (s *syslogUDP) Run(ctx context.Context, out component.Output) error {
	resolving, cancel := component.Outlive(ctx, readGrace)
	defer cancel()

	arena := eventbuf.Arena{ChunkSize: syslogChunkSize}
	enqueue := func(queued []syslogDatagram, text []byte, sender netip.AddrPort) []syslogDatagram {
		return append(queued, syslogDatagram{arena.Bytes(text), sender.Addr()})
	}
	var messages []syslog.Message
	var events []event.Event
	toEvents := func(queued []syslogDatagram) []event.Event {
		messages = messages[:0]
		for _, d := range queued {
			messages = syslog.AppendDatagram(messages, d.text, s.eventSize, s.clients.headers(resolving, d.sender))
		}
		clear(events)
		events = s.parse(&s.parser, events[:0], messages)
		clear(messages)
		return events
	}
	return serveDatagrams(ctx, &s.udpPort, out, enqueue, toEvents)
}
