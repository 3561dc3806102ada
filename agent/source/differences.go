package source

import (
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
)

// What several sources have in common. check says each sentence once.
const (
	waitsForSpace = "A full channel makes the source wait, where Flume drops events."
	dropsCR       = "A CR before the LF is left out of the body, where Flume keeps it."
	keepsLast     = "A last line with no LF is kept, where Flume discards it."
	keepsBytes    = "Bytes that are not UTF-8 are kept as they are."
	splitsLines   = "A line over 8 MiB is split into several events; Flume has no limit."
	takesBatches  = "A batch over the channel's `transactionCapacity` is accepted, up to its `capacity`."
	wholeUDP      = "A whole datagram is read, where Flume stops at the first LF or at 2,048 bytes."
	holdsUDP      = "While the channels are full, 16 MiB of datagrams wait in memory, and drops are counted."
	octetCounts   = "Octet counts and a NUL at the end of a message are understood, where Flume takes them for text."
)

// differences is told whether Flume's source of this type has TLS and an IP filter.
func (p *tcpPort) differences(flumeHasTLS, flumeHasFilter bool) component.Differences {
	list := component.Differences{}
	if !flumeHasTLS {
		list = list.If(p.tls != nil, "With `ssl`, senders must use TLS; Flume ignores that key on this source.")
	}
	if !flumeHasFilter {
		list = list.If(p.filter == tlskeys.On, "`ipFilter` takes effect; Flume ignores that key on this source.")
	}
	return list.If(p.isMutual(), "A `truststore` makes the source demand a certificate of each sender; Flume demands none.")
}

func (s *rpcSource) differences(flumeHasFilter bool) component.Differences {
	return s.tcpPort.differences(true, flumeHasFilter).Always(takesBatches,
		"The port takes Avro and Thrift, deflated or not, whatever the keys say.",
		"A call over `max-request-size` (64 MiB unless set) is refused.",
		"A call with one event counts as an `Append`, whichever method sent it.")
}

func (s *avroSource) Differences() component.Differences   { return s.rpcSource.differences(true) }
func (s *thriftSource) Differences() component.Differences { return s.rpcSource.differences(false) }

func (s *netcat) Differences() component.Differences {
	return s.tcpPort.differences(false, false).Always(waitsForSpace, dropsCR, keepsLast).If(s.encoding == nil, keepsBytes)
}

func (s *netcatUDP) Differences() component.Differences {
	return component.Differences{}.Always(wholeUDP, holdsUDP, dropsCR, "Each line of a datagram is an event.")
}

func (s *httpSource) Differences() component.Differences {
	isJSON := s.handlerName == jsonHandler
	return s.tcpPort.differences(true, false).
		Always(takesBatches, "A request that is too large gets 413, and errors are plain text rather than HTML.").
		If(isJSON, "JSON with no charset must be UTF-8, and a null header is left out.",
			"An event with unknown fields and no `body` gets 400, where Flume stores an empty event.").
		If(!isJSON, "A blob's headers come from the query alone, and a form stays in the body.")
}

// differences adds what goes for the two sources that share Flume's SyslogUtils.
func (s *syslogEvents) differences(list component.Differences) component.Differences {
	return list.Always(octetCounts, dropsCR, keepsBytes,
		"A time with a fraction keeps its zone, which Flume loses, and a malformed time marks the message `Invalid`.",
		"A message with an IPv6 host, or a time in nanoseconds, is parsed, where Flume leaves it whole.").
		If(s.parser.Keep.FillsGaps(), "`keepFields` writes a missing field as `-`, where Flume writes `null`.")
}

func (s *syslogTCP) Differences() component.Differences {
	return s.syslogEvents.differences(s.tcpPort.differences(true, false).Always(waitsForSpace, keepsLast))
}

func (s *syslogUDP) Differences() component.Differences {
	return s.syslogEvents.differences(component.Differences{}.Always(wholeUDP, holdsUDP).
		If(s.eventSize != maxDatagram, "`eventSize` takes effect; Flume ignores it over UDP."))
}

func (s *syslogMultiport) Differences() component.Differences {
	return s.tcpPort.differences(true, false).Always(waitsForSpace, keepsLast, octetCounts, dropsCR,
		"An empty line is skipped; in Flume it loses the events around it.",
		"An RFC 3164 time gets the nearest year, and one that cannot be read marks the message `Invalid`.")
}

func (s *execSource) Differences() component.Differences {
	return component.Differences{}.Always(
		"A full channel holds the command up, where Flume drops the batch and ends the command.",
		"A line is passed on at once, and a CR alone ends none.", splitsLines,
		"The command's children end with it.").
		If(!s.restart, "A program that cannot start is tried again, even without `restart`.").
		If(s.charset == nil, keepsBytes)
}

func (s *spooldir) Differences() component.Differences {
	f := &s.format
	isLines := f.deserializer == "LINE"
	return component.Differences{}.
		Always("A bad file is set aside and a reused name is read as a new file, where either halts Flume's source.").
		Always("What a slow writer adds to a file is read, where Flume halts or misses it.").
		If(s.cfg.SettleTime > 0, "A file is read only once it has been unchanged for `settleTime`.").
		Always("Flume's tracker is taken over, so after a return Flume reads an unfinished file from the top.").
		If(isLines, dropsCR, "A byte order mark is left out of the first line.").
		If(isLines && f.lines.MaxLength == 0, "Without `deserializer.maxLineLength`, a line is split at 8 MiB rather than at 2,048 characters.").
		If(isLines && f.lines.Policy == "", "Without `decodeErrorPolicy`, bytes outside the charset fail no file, where Flume halts.")
}

func (s *taildir) Differences() component.Differences {
	return component.Differences{}.Always(
		"A file is known by its content, so one that is renamed, copied or compressed is not sent again.",
		"A file that is rotated out of the pattern is read to its end, as is `NAME.1` if it came and went during a stop.",
		"A byte order mark is left out of the first line, and UTF-16 and compressed files are decoded.",
		"An unfinished line waits until its file is rotated away; Flume sends it after `idleTimeout`.",
		"Flume's position file is kept up to date, with a `.millrace` and a `.lock` file beside it.", splitsLines).
		If(s.hasWildcard(), "`*` and `**` in a group's directory are patterns; Flume takes them literally.").
		If(s.opts.SkipToEnd, "`skipToEnd` starts at a whole line, and skips no file that was rotated in during a stop.").
		If(s.opts.Multiline.Pattern != nil, "`multiline.pattern` joins lines into one event; Flume ignores it.")
}

func (*stress) Differences() component.Differences {
	return component.Differences{}.Always("No put fails on a full channel, so the source stops exactly at the lower of its two limits.")
}
