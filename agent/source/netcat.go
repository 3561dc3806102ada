package source

import (
	"context"
	"sync/atomic"

	"golang.org/x/text/encoding"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/charset"
	"example.com/millrace/config"
)

var netcatType = component.Type[component.Source]{
	Name:    "netcat",
	Aliases: []string{"org.apache.flume.source.NetcatSource"},
	Help: "Makes an event of each line sent over TCP, and responds `OK` once the channels hold it. An empty line is an empty " +
		"event, a CR alone does not end a line, and a leading byte order mark is dropped. A line over `max-line-length` gets the response " +
		"`FAILED`, and its connection is closed. Under an `encoding` other than UTF-8, bytes that cannot be decoded become U+FFFD.",
	New: func() component.Source { return new(netcat) },
}

type netcat struct {
	tcpPort
	maxLength int
	ack       bool

	encoding encoding.Encoding // nil for UTF-8
	readFail *atomic.Int64
	drops    dropReporter
}

func (s *netcat) Keys() []config.Key {
	return append(s.keys(s.bindKey("bind").Required(), s.portKey()),
		config.Int(&s.maxLength, "max-line-length", "Maximum number of characters in a line. The line ending counts as one.").
			Default(512).Min(1).Max(defaultRequestSize),
		config.Bool(&s.ack, "ack-every-event", "Respond OK to each line. A failure always gets a response.").Default(true),
		charset.Key(&s.encoding, "encoding", "Character set of the lines and the responses. Bodies are stored in UTF-8."))
}

func (s *netcat) Configure(setup *component.Setup) error {
	s.readFail = setup.Counters.Counter(readFailCounter)
	s.drops, s.sendersDoNotRetry = newDropReporter(setup), true
	return s.configure(setup)
}

func (s *netcat) Run(ctx context.Context, out component.Output) error {
	return s.serveSessions(ctx, out, func(_ int, sender *session) {
		(&netcatConn{session: sender, source: s}).serve()
	})
}

func (s *netcat) newSplitter() lineSplitter {
	splitter := lineSplitter{maxChars: s.maxLength - 1}
	if s.encoding != nil {
		splitter.decoder = s.encoding.NewDecoder()
	}
	return splitter
}
