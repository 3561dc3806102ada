package source

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/agent/internal/tail"
	"example.com/millrace/agent/source/internal/syslog"
	"example.com/millrace/event"
)

// ReadSample gives the sample to the first group that follows path, or else to the first
// group.
func (s *taildir) ReadSample(path string, sample []byte) ([]event.Event, error) {
	first := slices.IndexFunc(s.opts.Groups, func(g tail.Group) bool { return g.Matches(path) })
	group := s.opts.Groups[max(first, 0)]
	return s.appendEvents(nil, tail.Batch{Group: group.Name, Path: path, Records: s.opts.Split(sample)}), nil
}

func (s *spooldir) ReadSample(path string, sample []byte) ([]event.Event, error) {
	return s.cfg.Split(path, sample)
}

func (s *execSource) ReadSample(_ string, sample []byte) (all []event.Event, err error) {
	err = s.readLines(bytes.NewReader(sample), func(events []event.Event) { all = append(all, events...) })
	return all, err
}

func (s *netcat) ReadSample(_ string, sample []byte) (all []event.Event, err error) {
	splitter := s.newSplitter()
	if err := splitter.split(sample, true, func(events []event.Event) { all = append(all, events...) }); err != nil {
		return all, fmt.Errorf("line %d: %w", len(all)+1, err)
	}
	return all, nil
}

// ReadSample treats the sample as the body of one request, of any size, in which each
// mandatory parameter has the value "sample".
func (s *httpSource) ReadSample(_ string, sample []byte) ([]event.Event, error) {
	query := url.Values{}
	for _, name := range s.mandatory {
		query.Set(name, "sample")
	}
	request := &http.Request{URL: &url.URL{RawQuery: query.Encode()}}
	batch, err := s.toEvents(request, bytes.Clone(sample), unlimitedLease())
	if err != nil {
		return nil, fmt.Errorf("the source would refuse this as the body of a request: %w", err)
	}
	return batch.Events, nil
}

// ReadSample gives the sample to the first port.
func (s *syslogServer) ReadSample(_ string, text []byte) ([]event.Event, error) {
	parser, portHeaders := s.settingsOf(s.ports[0], s.ports[0])
	origin := slices.Concat(portHeaders, s.sampleSender())
	framer := syslog.Framer{Limit: s.eventSize, Charset: parser.Charset}
	var messages []syslog.Message
	framer.Split(text, true, func(m syslog.Message) {
		m.Origin = origin
		messages = append(messages, m)
	})
	return s.parse(&parser, nil, messages), nil
}

// ReadSample treats each line as a datagram.
func (s *syslogUDP) ReadSample(_ string, sample []byte) ([]event.Event, error) {
	var messages []syslog.Message
	origin := s.sampleSender()
	for line := range lines.All(sample) {
		messages = syslog.AppendDatagram(messages, line, s.eventSize, origin)
	}
	return s.parse(&s.parser, nil, messages), nil
}

// sampleSender returns the headers of a sender on this host, without a lookup.
func (s *syslogEvents) sampleSender() (headers event.Headers) {
	if name := s.clients.ipHeader; name != "" {
		headers.Set(name, "127.0.0.1")
	}
	if name := s.clients.nameHeader; name != "" {
		headers.Set(name, "localhost")
	}
	return headers
}
