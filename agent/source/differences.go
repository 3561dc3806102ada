package source

import (
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
)

// defaultBatchSize is larger than Flume's, since a file channel syncs once for each batch.
const defaultBatchSize = 1000

// Differences that several sources share. check prints each sentence once.
const (
	waitsForSpace = "A full channel makes the source wait, where Flume drops events."
	dropsCR       = "A CR before the LF is removed from the body, where Flume keeps it."
	keepsLast     = "A last line with no LF is kept, where Flume discards it."
	keepsBytes    = "Bytes that are not UTF-8 are kept unchanged."
	splitsLines   = "A line over 8 MiB is split into several events; Flume has no limit."
	takesBatches  = "A batch over the channel's `transactionCapacity` is accepted, up to its `capacity`."
	wholeUDP      = "A whole datagram is read, where Flume stops at the first LF or at 2,048 bytes."
	holdsUDP      = "While the channels are full, up to 16 MiB of datagrams wait in memory, and any that are dropped are counted."
	octetCounts   = "Octet counting and NUL-terminated messages are supported, where Flume treats the count and the NUL as text."
	largerBatches = "The default `batchSize` is 1,000, where Flume's is 100."
)

// differences takes whether Flume's source of this type supports TLS and an IP filter.
func (p *tcpPort) differences(flumeHasTLS, flumeHasFilter bool) component.Differences {
	list := component.Differences{}
	if !flumeHasTLS {
		list = list.If(p.tls != nil, "With `ssl`, senders must use TLS; Flume ignores that key on this source.")
	}
	if !flumeHasFilter {
		list = list.If(p.filter == tlskeys.On, "`ipFilter` takes effect; Flume ignores that key on this source.")
	}
	return list.If(p.isMutual(), "A `truststore` makes the source require a client certificate from each sender; Flume requires none.")
}

func (s *rpcSource) differences(flumeHasFilter bool) component.Differences {
	return s.tcpPort.differences(true, flumeHasFilter).Always(takesBatches,
		"The port accepts both Avro and Thrift, with or without deflate, whatever `type` and `compression-type` are.",
		"A call over `max-request-size` (64 MiB unless set) is refused.",
		"A call with one event counts as an `Append`, whichever method sent it.")
}

func (s *avroSource) Differences() component.Differences   { return s.differences(true) }
func (s *thriftSource) Differences() component.Differences { return s.differences(false) }

func (s *netcat) Differences() component.Differences {
	return s.tcpPort.differences(false, false).Always(waitsForSpace, dropsCR, keepsLast).If(s.encoding == nil, keepsBytes)
}

func (s *netcatUDP) Differences() component.Differences {
	return component.Differences{}.Always(wholeUDP, holdsUDP, dropsCR, "Each line of a datagram is an event.")
}

func (s *httpSource) Differences() component.Differences {
	isJSON := s.handler == jsonHandler
	return s.tcpPort.differences(true, false).
		Always(takesBatches, "A request that is too large gets 413, and errors are plain text rather than HTML.").
		If(isJSON, "JSON with no charset must be UTF-8, and a header with a null value is omitted.",
			"An event with unknown fields and no `body` gets 400, where Flume stores an empty event.").
		If(!isJSON, "With a blob handler, headers come only from the query string, and form data stays in the body.")
}

// differences adds the differences of the two sources that share Flume's SyslogUtils.
func (s *syslogEvents) differences(list component.Differences) component.Differences {
	return list.Always(octetCounts, dropsCR, keepsBytes,
		"A timestamp with fractional seconds keeps its zone, which Flume loses. A malformed timestamp marks the message `Invalid`.",
		"A message with an IPv6 host, or a timestamp in nanoseconds, is parsed, where Flume leaves it unparsed.").
		If(s.parser.Keep.FillsGaps(), "`keepFields` writes a missing field as `-`, where Flume writes `null`.")
}

func (s *syslogTCP) Differences() component.Differences {
	return s.syslogEvents.differences(s.tcpPort.differences(true, false).Always(waitsForSpace, keepsLast))
}

func (s *syslogUDP) Differences() component.Differences {
	return s.differences(component.Differences{}.Always(wholeUDP, holdsUDP).
		If(s.eventSize != maxDatagram, "`eventSize` takes effect; Flume ignores it over UDP."))
}

func (s *syslogMultiport) Differences() component.Differences {
	return s.tcpPort.differences(true, false).Always(waitsForSpace, keepsLast, octetCounts, dropsCR,
		"An empty line is skipped; Flume loses the events around it.",
		"An RFC 3164 timestamp gets the nearest year. A timestamp that cannot be parsed marks the message `Invalid`.").
		If(s.batchSize == defaultBatchSize, largerBatches)
}

func (s *execSource) Differences() component.Differences {
	return component.Differences{}.Always(
		"A full channel blocks the command, where Flume drops the batch and kills the command.",
		"Each line goes to the channel without waiting for a full batch, and a CR alone does not end a line.", splitsLines,
		"The command's child processes are stopped with it.").
		If(!s.restart, "A command that cannot start is retried, even without `restart`.").
		If(s.charset == nil, keepsBytes).
		If(s.batchSize == defaultBatchSize, "The default `batchSize` is 1,000, where Flume's is 20.")
}

func (s *spooldir) Differences() component.Differences {
	f := &s.format
	isLines := f.deserializer == "LINE"
	return component.Differences{}.
		Always("A file that cannot be read is skipped and retried later, and a reused name is read as a new file; either case halts Flume's source.").
		Always("Data that a slow writer appends to a file is read, where Flume halts or misses it.").
		If(s.cfg.SettleTime > 0, "A file is read only once it has been unchanged for `settleTime`.").
		Always("Flume's tracker file is imported and then removed, so if you return to Flume it reads an unfinished file from the start.").
		If(isLines, dropsCR, "A byte order mark is removed from the first line.").
		If(isLines && f.lines.MaxLength == 0, "Without `deserializer.maxLineLength`, a line is split at 8 MiB rather than at 2,048 characters.").
		If(isLines && f.lines.Policy == "", "Without `decodeErrorPolicy`, bytes that are invalid in the charset are not an error, where Flume halts.").
		If(s.cfg.BatchSize == defaultBatchSize, largerBatches)
}

func (s *taildir) Differences() component.Differences {
	return component.Differences{}.Always(
		"A file is identified by its content, so a file that is renamed, copied or compressed is not sent again.",
		"A file that is rotated out of the pattern is read to its end. So is a `NAME.1` that was written and rotated while the agent was stopped.",
		"A byte order mark is removed from the first line, and UTF-16 and compressed files are decoded.",
		"A last line with no LF is sent only when its file is rotated; Flume sends it after `idleTimeout`.",
		"Flume's position file is kept up to date, with a `.millrace` and a `.lock` file beside it.", splitsLines).
		If(s.hasWildcard(), "`*` and `**` in a group's directory are patterns; Flume takes them literally.").
		If(s.opts.SkipToEnd, "`skipToEnd` starts at the beginning of a line, and does not skip a file that rotation created while the agent was stopped.").
		If(s.opts.Multiline.Pattern != nil, "`multiline.pattern` joins lines into one event; Flume ignores it.").
		If(s.opts.BatchSize == defaultBatchSize, largerBatches)
}

func (*stress) Differences() component.Differences {
	return component.Differences{}.Always("Puts wait on a full channel instead of failing, so the source stops exactly at the lower of its two limits.")
}
