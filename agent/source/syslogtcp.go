package source

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"

	"golang.org/x/text/encoding"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/source/internal/syslog"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

var syslogTCPType = component.Type[component.Source]{
	Name:    "syslogtcp",
	Aliases: []string{"org.apache.flume.source.SyslogTcpSource"},
	Help: "Makes an event of each syslog message sent over TCP, in the format of RFC 3164 or 5424. " +
		"A message ends with LF or NUL, or is preceded by its length (octet counting). " +
		"The body is the text after the host, and the headers are `Facility`, `Severity`, `priority`, `version`, `timestamp` and `host`. " +
		"A time with no zone is local. Text with no priority, or with an impossible time, is kept whole, with `flume.syslog.status` set to `Invalid`. " +
		"The first piece of a message over `eventSize` is `Incomplete`, and the others are `Invalid`. " +
		"Syslog has no acknowledgements, so what a sender writes while the agent stops can be lost.",
	New: func() component.Source { return new(syslogTCP) },
}

const syslogEventSize = 2500

type syslogTCP struct {
	syslogServer
	format syslogFormat
}

func (s *syslogTCP) Keys() []config.Key {
	return slices.Concat(s.keys(s.optionalBindKey("host", "bind"), s.portKey()), s.eventKeys(syslogEventSize), s.format.keys())
}

func (s *syslogTCP) Configure(setup *component.Setup) (err error) {
	s.batchSize = maxLineBatch
	s.parser.Format, err = s.format.build(setup)
	return errors.Join(err, s.configureServer(setup))
}

// A syslogServer is what the two TCP syslog sources share.
type syslogServer struct {
	tcpPort
	syslogEvents
	batchSize int
	// Only multiport_syslogtcp sets portHeader and charsets.
	portHeader string
	charsets   map[int]encoding.Encoding // by configured port

	drops dropReporter
}

func (s *syslogServer) configureServer(setup *component.Setup) error {
	s.configureEvents(setup)
	s.drops, s.sendersDoNotRetry = newDropReporter(setup), true
	return s.configure(setup)
}

func (s *syslogServer) Run(ctx context.Context, out component.Output) error {
	return s.serveSessions(ctx, out, func(listener int, sender *session) {
		c := &syslogConn{session: sender, server: s}
		c.parser, c.portHeaders = s.settingsOf(s.ports[listener], s.listeners[listener].Addr().(*net.TCPAddr).Port)
		c.serve()
	})
}

// settingsOf returns the parser and the headers for a configured port. bound is the same
// port, or the one that the system chose for 0.
func (s *syslogServer) settingsOf(port, bound int) (parser syslog.Parser, headers event.Headers) {
	parser = s.parser
	if own, ok := s.charsets[port]; ok {
		parser.Charset = own
	}
	if s.portHeader != "" {
		headers.Set(s.portHeader, strconv.Itoa(bound))
	}
	return parser, headers
}
