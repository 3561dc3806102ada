package components

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/event"
)

// keys configure a component. A value may hold the placeholders of [flow.configure].
type keys = map[string]string

// A flowCase is one row: a flow that differs from the bare one, which is an
// Avro source, a memory channel and a null sink, in one component.
type flowCase struct {
	title                            string
	source, channel, sink, processor keys
	channels, sinks                  int // if not one; each channel has that many sinks

	log    workload.Log            // workload.AppLog if nil
	batch  int                     // workload.SinkBatch if 0
	feed   feed                    // feedAvro if nil
	puts   func(event.Event) int64 // how many channels get the event, if not one
	output output                  // checks what the sink has produced, if anything
	// notInFlume gives Java the bare flow instead.
	notInFlume bool
}

// A flowTable is cases that run in the same agent.
type flowTable struct {
	title string
	cases []flowCase
}

// chained is how many copies of a cheap interceptor it takes to stand out from the bare flow.
const chained = 8

const (
	combinedFormat = `^(\S+) \S+ (\S+) \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-) "([^"]*)" "([^"]*)"`
	emailAddress   = `[\w.+-]+@[\w-]+(?:\.[\w-]+)+`
)

var bareFlow = flowCase{title: "The bare flow"}

var flowTables = []flowTable{
	{"Interceptors", []flowCase{
		bareFlow,
		chain("timestamp", "headerName", keys{"type": "timestamp"}),
		chain("host", "hostHeader", keys{"type": "host"}),
		chain("static", "key", keys{"type": "static", "value": "eu-west-1"}),
		chain("uuid", "headerName", keys{"type": "org.apache.flume.sink.solr.morphline.UUIDInterceptor$Builder"}),
		intercepting("remove_header by pattern, of 30", workload.WithHeaders(30), keys{"type": "remove_header", "matching": `x-.*|k8s\.label\.1\d`}),
		{title: "json_header, three fields and a time", log: workload.JSONLog, notInFlume: true, source: interceptors(keys{
			"type": "json_header", "headers.level": "level", "headers.user": "user.id", "headers.tag": "tags.0", "timestampField": "ts",
		})},
		filtering("a word", workload.AppLog, `.*DEBUG.*`, true, nil),
		filtering("words in any case", workload.AppLog, `(?i)\b(error|fatal|timed? ?out|exception)\b`, false, nil),
		filtering("a status", workload.AccessLog, `" [45]\d\d \d+`, false, nil),
		filtering("look-ahead", workload.AccessLog, `^(?!.*(?:/health|/static/)).*$`, false, func(body []byte) bool {
			return !bytes.Contains(body, []byte("/health")) && !bytes.Contains(body, []byte("/static/"))
		}),
		intercepting("regex_extractor, a date", workload.AppLog, keys{
			"type": "regex_extractor", "regex": `^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3})\s+(\w+)`, "serializers": "time level",
			"serializers.time.type": "org.apache.flume.interceptor.RegexExtractorInterceptorMillisSerializer",
			"serializers.time.name": "timestamp", "serializers.time.pattern": "yyyy-MM-dd HH:mm:ss,SSS", "serializers.level.name": "level",
		}),
		extracting("nine fields", workload.AccessLog, combinedFormat, "client user time method path status bytes referrer agent"),
		extracting("lazy groups", workload.AppLog, `\[(.*?)\] (.*?) - .*?(\d+) ms`, "thread logger millis"),
		replacing("addresses", workload.AccessLog, `\b(\d{1,3}\.\d{1,3})\.\d{1,3}\.\d{1,3}\b`, "$1.0.0"),
		replacing("e-mail and cards", workload.AppLog, emailAddress+`|\b(?:\d{4}[ -]?){3}\d{4}\b`, "***"),
		replacing("look-behind", workload.AccessLog, `(?<=token=)[^&\s"]+`, "***"),
	}},
	{"Selectors, channels and sink processors", []flowCase{
		bareFlow,
		{title: "replicating, to 4 channels", channels: 4, puts: func(event.Event) int64 { return 4 }},
		{title: "multiplexing, to 3", channels: 3, source: keys{
			"selector.type": "multiplexing", "selector.header": "region",
			"selector.mapping.eu": "{flow}c0", "selector.mapping.us": "{flow}c1", "selector.default": "{flow}c2",
		}},
		// Flume 1.11 has this selector, and fails to configure a source that names it.
		{title: "load_balancing, over 3", channels: 3, notInFlume: true, source: keys{"selector.type": "load_balancing"}},
		{title: "spillablememory", channel: keys{
			"type": "spillablememory", "transactionCapacity": "{batch}", "overflowTimeout": "3600", "checkpointDir": "{dir}/checkpoint", "dataDirs": "{dir}/data",
		}},
		grouping("failover", keys{"type": "failover", "priority.{flow}c0k0": "3", "priority.{flow}c0k1": "2", "priority.{flow}c0k2": "1"}),
		grouping("load_balance, round_robin", keys{"type": "load_balance", "backoff": "true"}),
		grouping("load_balance, random", keys{"type": "load_balance", "selector": "random"}),
	}},
	{"Sinks and serializers", []flowCase{
		{title: "avro", output: rpcOutput, sink: keys{"type": "avro", "hostname": "127.0.0.1", "port": "{rpc}", "batch-size": "{batch}"}},
		{title: "thrift", output: rpcOutput, sink: keys{"type": "thrift", "hostname": "127.0.0.1", "port": "{rpc}", "batch-size": "{batch}"}},
		{title: "http", output: httpOutput, batch: 100, sink: keys{
			"type": "http", "endpoint": "{url}", "defaultRollback": "false", "defaultBackoff": "false",
		}},
		rolling("text", workload.AppLog, keys{"sink.serializer": "text"}),
		rolling("header_and_text", workload.AppLog, keys{"sink.serializer": "header_and_text"}),
		rolling("avro_event", workload.AppLog, keys{"sink.serializer": "avro_event"}),
		rolling("avro_event, deflate", workload.AppLog, keys{"sink.serializer": "avro_event", "sink.serializer.compressionCodec": "deflate"}),
		rolling("avro_record", workload.AvroLog, keys{"sink.serializer": "org.apache.flume.sink.hdfs.AvroEventSerializer$Builder"}),
		{title: "logger", sink: keys{"type": "logger"}}, // last, because fetching Millrace's metrics reads its whole log
	}},
	{"Sources", []flowCase{
		{title: "exec", feed: feedPipe, source: keys{"type": "exec", "command": "cat {dir}/pipe", "batchSize": "{batch}"}},
		{title: "syslogtcp, RFC 5424", log: workload.Syslog5424, feed: feedStream, source: keys{"type": "syslogtcp", "host": "127.0.0.1", "port": "{port}"}},
		{title: "syslogudp", log: workload.Syslog3164, feed: feedDatagrams, source: keys{"type": "syslogudp", "host": "127.0.0.1", "port": "{port}"}},
		{title: "netcatudp", feed: feedDatagrams, source: listening("netcatudp")},
	}},
	// A source that generates its own events is never idle, so it gets its own agent.
	{"Sources", []flowCase{{title: "seq", source: keys{"type": "seq", "batchSize": "{batch}"}}}},
	{"Sources", []flowCase{{title: "stress", source: keys{"type": "org.apache.flume.source.StressSource", "batchSize": "{batch}"}}}},
	{"Other events, through the bare flow", []flowCase{
		{title: "20-byte bodies", log: workload.BodiesOf(20)},
		{title: "1 MB bodies", log: workload.BodiesOf(1_000_000), batch: 4},
		{title: "30 headers", log: workload.WithHeaders(30)},
	}},
}

// interceptors returns a source's keys for those of its interceptors.
func interceptors(each ...keys) keys {
	source := keys{}
	for i, own := range each {
		name := fmt.Sprint("i", i)
		source["interceptors"] += " " + name
		for key, value := range own {
			source["interceptors."+name+"."+key] = value
		}
	}
	return source
}

func intercepting(title string, log workload.Log, own keys) flowCase {
	return flowCase{title: title, log: log, source: interceptors(own)}
}

// chain repeats an interceptor, each time with another header under headerKey.
func chain(title, headerKey string, own keys) flowCase {
	each := make([]keys, chained)
	for i := range each {
		each[i] = maps.Clone(own)
		each[i][headerKey] = fmt.Sprint(title, i)
	}
	return flowCase{title: fmt.Sprintf("%s, %d times", title, chained), source: interceptors(each...)}
}

// filtering returns a regex_filter case. matches is needed only for a pattern that Go's regexp cannot compile.
func filtering(title string, log workload.Log, pattern string, exclude bool, matches func([]byte) bool) flowCase {
	if matches == nil {
		matches = regexp.MustCompile(pattern).Match
	}
	c := intercepting("regex_filter, "+title, log, keys{"type": "regex_filter", "regex": pattern, "excludeEvents": fmt.Sprint(exclude)})
	c.puts = func(e event.Event) int64 {
		if matches(e.Body) == exclude {
			return 0
		}
		return 1
	}
	return c
}

func extracting(title string, log workload.Log, pattern, headers string) flowCase {
	own := keys{"type": "regex_extractor", "regex": pattern, "serializers": headers}
	for header := range strings.FieldsSeq(headers) {
		own["serializers."+header+".name"] = header
	}
	return intercepting("regex_extractor, "+title, log, own)
}

func replacing(title string, log workload.Log, pattern, replacement string) flowCase {
	return intercepting("search_replace, "+title, log, keys{"type": "search_replace", "searchPattern": pattern, "replaceString": replacement})
}

// grouping returns a sink processor case. Its batches are small, because a processor runs once for each batch.
func grouping(title string, processor keys) flowCase {
	return flowCase{title: title + ", 3 sinks with batches of 10", sinks: 3, sink: keys{"type": "null", "batchSize": "10"}, processor: processor}
}

func rolling(title string, log workload.Log, sink keys) flowCase {
	maps.Copy(sink, keys{"type": "file_roll", "sink.directory": "{dir}/out", "sink.rollInterval": "0", "sink.batchSize": "{batch}"})
	return flowCase{title: "file_roll, " + title, log: log, sink: sink, output: fileOutput}
}
