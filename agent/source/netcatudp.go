package source

import (
	"bytes"
	"context"
	"net/netip"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

var netcatUDPType = component.Type[component.Source]{
	Name:    "netcatudp",
	Aliases: []string{"org.apache.flume.source.NetcatUdpSource"},
	Help:    "Makes events of the text in UDP datagrams. There are no responses. " + udpLossHelp,
	InFlume: component.InFlume{IgnoredKeys: []string{"remoteAddressHeader"}},
	New:     func() component.Source { return new(netcatUDP) },
}

type netcatUDP struct {
	udpPort
	senderHeader string
}

func (s *netcatUDP) Keys() []config.Key {
	return append([]config.Key{
		s.optionalBindKey("bind", "host"), s.portKey(),
		config.String(&s.senderHeader, "remoteAddress", "Name of a header for the sender's address, written as /10.0.0.5:40112.").
			Word().Alias("remoteAddressHeader"),
	}, s.unsupportedKeys()...)
}

func (s *netcatUDP) Configure(setup *component.Setup) error { return s.configure(setup, "netcat") }

func (s *netcatUDP) Run(ctx context.Context, out component.Output) error {
	return serveDatagrams(ctx, &s.udpPort, out, s.appendEvents,
		func(events []event.Event) []event.Event { return events })
}

func (s *netcatUDP) appendEvents(events []event.Event, datagram []byte, sender netip.AddrPort) []event.Event {
	for body := range lines.All(bytes.TrimPrefix(bytes.Clone(datagram), []byte(byteOrderMark))) {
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
