package source

import (
	"context"
	"errors"
	"slices"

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

func (s *syslogTCP) Run(ctx context.Context, out component.Output) error {
	return s.serve(ctx, out, syslogListener{tcpListener: s.listener, parser: s.parser})
}

// A syslogServer is what the two TCP syslog sources share.
type syslogServer struct {
	tcpPort
	syslogEvents
	batchSize int

	drops dropReporter
}

// A syslogListener is one port, with the settings that differ between ports.
type syslogListener struct {
	*tcpListener
	parser  syslog.Parser
	headers event.Headers
}

func (s *syslogServer) configureServer(setup *component.Setup) error {
	s.configureEvents(setup)
	s.drops, s.sendersDoNotRetry = newDropReporter(setup), true
	return s.configure(setup)
}

// serve runs until ctx ends or one of the listeners fails.
func (s *syslogServer) serve(ctx context.Context, out component.Output, listeners ...syslogListener) error {
	return serveSessions(ctx, &s.tcpPort, out, listeners, func(port syslogListener, sender *session) {
		(&syslogConn{session: sender, server: s, port: port}).serve()
	})
}
