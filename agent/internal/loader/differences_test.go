package loader_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// differences returns lines of a key, a colon and a sentence.
func differences(t *testing.T, lines string) string {
	t.Helper()
	p, problems := load(t, expand(lines))
	require.NotNil(t, p, problems)
	var all []string
	for _, d := range p.Differences {
		all = append(all, d.Key+": "+d.Text)
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(all))), len(all), "each is listed once")
	return strings.Join(all, "\n")
}

func TestADifferenceIsListedOnlyUnderTheKeysThatCauseIt(t *testing.T) {
	const (
		two      = "a.channels = c d; a.channels.d.type = memory; R.channels = c d; "
		mux      = two + "R.selector.type = multiplexing; R.selector.mapping.x = c; "
		group    = "a.sinks = k l; a.sinks.l.type = null; a.sinks.l.channel = c; a.sinkgroups = g; a.sinkgroups.g.sinks = k l; a.sinkgroups.g.processor."
		ranked   = group + "type = failover; a.sinkgroups.g.processor.priority.k = 1; a.sinkgroups.g.processor.priority.l = "
		single   = "a.sinkgroups = g; a.sinkgroups.g.sinks = k; "
		listener = "R.bind = 127.0.0.1; R.port = 0; R.type = "
		filtered = "; R.ipFilter = true; R.ipFilterRules = deny:ip:*"
		spool    = "R.type = spooldir; R.spoolDir = in; "
		next     = "K.hostname = 127.0.0.1; K.port = 1; K.type = "
		roll     = "K.type = file_roll; K.sink.directory = out; "
		post     = "K.type = http; K.endpoint = http://127.0.0.1:1/; "
		pattern  = "R.interceptors.p.type = regex_filter; R.interceptors.p.regex = "
	)
	for _, tc := range []struct{ want, with, without string }{
		{"a.channels.c.Capacity: A key in another letter case", "C.Capacity = 200", "C.TransactionCapacity = 10"},
		{"a.Channels.c.capacity: A key in another letter case", "a.Channels.c.capacity = 200", "C.capacity = 200"},
		{": The comment after", "C.capacity = 200 # enough", probeKey + "text = a # b; C.transactionCapacity = 9 # few; C.x = 1 # one"},
		{"a.sources.r.channels: Commas", "R.channels = c,", "R.channels = c # only, for now"},
		{"text: Text outside ASCII", probeKey + "text = é", probeKey + `text = \u00e9; # é`},
		{"text: A reference to another key", "x = 1; " + probeKey + "text = ${x}", probeKey + "text = ${sys:d}"},
		{"a.sinks.k.batchSize: This spelling", roll + "K.batchSize = 5", "K.batchSize = 5"},
		{"a.sources.r: This component runs", "R.batchSize = 101; C.capacity = 999", "R.batchSize = 100"},
		{"a.sources.r: This component runs", "R.batchSize = 101", "R.BatchSize = 101"},
		{"a.sinks.k: This component runs", "C.transactionCapacity = 99", "K.batchSize = 10000; C.type = file; C.dataDirs = d"},
		{"a.sinks.k: This component runs", roll + "K.sink.batchSize = 500", roll + "K.batchSize = 500"},
		{"a.channels.c: This channel runs", "C.capacity = 50", "C.capacity = 100"},
		{"a.sinkgroups.g: A group with no", single, single + "a.sinkgroups.g.processor.type = default"},
		{"a.channels.d: At a stop", two, "a.channels = c d; a.channels.d.type = memory"},
		{"256 MiB", "", "C.byteCapacity = 0"},
		{"a.sources.r.selector: Space is reserved", two, two + "R.selector.optional = d"},
		{"optional channel", mux + "R.selector.optional.x = d", mux},
		{"maps to no channel", mux, mux + "R.selector.default = d"},
		{"a.sinkgroups.g.processor: Sinks of equal priority", ranked + "1", ranked + "2"},
		{"Sinks with no priority", group + "type = failover", ranked + "2"},
		{"A group of one sink", single + "a.sinkgroups.g.processor.type = load_balance", group + "type = load_balance"},
		{"a.sources.r: Puts wait", "R.type = stress", ""},
		{"`ipFilter` takes effect", listener + "thrift" + filtered, listener + "avro" + filtered},
		{"not UTF-8", listener + "netcat", listener + "netcat; R.encoding = ISO-8859-1"},
		{"`keepFields`", "R.type = syslogudp; R.port = 0; R.keepFields = hostname", "R.type = syslogudp; R.port = 0; R.keepFields = all"},
		{"2,048 characters", spool, spool + "R.deserializer.maxLineLength = 2048"},
		{"A CR before", spool, spool + "R.deserializer = AVRO"},
		{"a.sources.r.interceptors.p: A regular expression that needs", pattern + "a(?=b)", pattern + "ab"},
		{"must name the host", next + "avro; K.ssl = true", next + "avro; K.ssl = true; K.trust-all-certs = true"},
		{"`connect-timeout` takes effect", next + "thrift; K.connect-timeout = 5000", next + "avro; K.connect-timeout = 5000"},
		{"a.sinks.k: Headers are written", roll + "K.sink.serializer = header_and_text", roll},
		{"forever", post, post + "K.rollback.200 = false"},
		{"is not rolled back", post + "K.rollback.4XX = false", post + "K.rollback.2XX = false"},
	} {
		require.Contains(t, differences(t, tc.with), tc.want, tc.with)
		require.NotContains(t, differences(t, tc.without), tc.want, tc.without)
	}
}
