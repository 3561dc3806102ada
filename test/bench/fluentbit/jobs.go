package fluentbit

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"

	"example.com/millrace/agent/test/bench/workload"
)

// A job is one row of the table: the same work, configured for each agent.
type job struct {
	title string
	log   workload.Log
	// toFile times the job into a file. Otherwise the events are counted and discarded.
	toFile bool
	// container writes each line as a container runtime does, for the kubernetes source.
	container bool

	// untuned leaves Fluent Bit's buffers, threads and flush interval at their defaults.
	untuned bool
	// durable gives Millrace a file channel, and Fluent Bit a buffer that it syncs.
	durable bool

	// remote is set for a job that posts its lines.
	remote *remote

	// source has the keys that Millrace's TAILDIR needs besides those that name the file.
	source map[string]string
	// channel has keys for Millrace's channel.
	channel map[string]string
	// input has further lines for Fluent Bit's tail, filters has whole sections, and
	// parsers is its file of parsers.
	input, filters, parsers string

	// want returns the JSON that both must write for a line, or nil if both must drop it.
	// Without want, both must write the line as it is.
	want func(line []byte) map[string]any
}

const nineFields = `^(?<remote>[^ ]*) (?<host>[^ ]*) (?<user>[^ ]*) \[(?<time>[^\]]*)\] "(?<request>[^"]*)" ` +
	`(?<code>[^ ]*) (?<size>[^ ]*) "(?<referer>[^"]*)" "(?<agent>[^"]*)"$`

var jobs = []job{
	{title: "File to file, with Fluent Bit on its defaults too", log: workload.AccessLog, toFile: true, untuned: true},
	{
		title: "The same, with `capacity = 1000` and `transactionCapacity = 100`", log: workload.AccessLog, toFile: true, untuned: true,
		channel: map[string]string{"capacity": "1000", "transactionCapacity": "100"},
	},
	{title: "File to file", log: workload.AccessLog, toFile: true},
	{title: "File to file, through a file channel or `storage.sync full`", log: workload.AccessLog, toFile: true, durable: true},
	{title: "File to nothing", log: workload.AccessLog},
	{
		// Fluent Bit has no headers, so it is spared that step.
		title: "Parse JSON, test one field, set one header", log: workload.JSONLog,
		source:  transform(map[string]string{"parse": "json", "keep": `fields.level != "DEBUG"`, "headers.plan": "fields.user.plan"}),
		input:   " parser json\n",
		filters: "[FILTER]\n name grep\n match *\n exclude level ^DEBUG$\n",
		parsers: "[PARSER]\n name json\n format json\n",
		want: func(line []byte) (fields map[string]any) {
			if json.Unmarshal(line, &fields) != nil || fields["level"] == "DEBUG" {
				return nil
			}
			return fields
		},
	},
	{
		title: "Nine fields by regular expression, to JSON in a file", log: workload.AccessLog, toFile: true,
		source:  transform(map[string]string{"parse": "regex", "pattern": nineFields, "output": "json"}),
		input:   " parser access\n",
		parsers: "[PARSER]\n name access\n format regex\n regex " + nineFields + "\n",
		want:    groupsOf(regexp.MustCompile(nineFields)),
	},
	{title: "Container logs in the CRI format", log: workload.JSONLog, container: true, input: " multiline.parser cri\n"},
	{
		title: "HTTP in batches", log: workload.AccessLog,
		remote: &remote{
			sink:   map[string]string{"type": "http", "format": "json_array", "batchSize": "1000"},
			output: " name http\n format json\n json_date_key false\n", texts: jsonStrings,
		},
	},
	{
		title: "Elasticsearch", log: workload.AccessLog,
		remote: &remote{
			sink:   map[string]string{"type": "elasticsearch", "index": "logs"},
			output: " name es\n index logs\n suppress_type_name on\n buffer_size false\n", respond: bulkResponse, texts: jsonStrings,
		},
	},
	{
		title: "OTLP", log: workload.AccessLog,
		remote: &remote{
			sink:   map[string]string{"type": "otlp", "compression": "none"},
			output: " name opentelemetry\n logs_body_key $log\n http2 off\n log_response_payload false\n", texts: recordBodies,
		},
	},
	s3Job,
}

// keeps reports whether the agents must write anything for the line.
func (j job) keeps(line []byte) bool { return j.want == nil || j.want(line) != nil }

// matches reports whether output is what the agents must write for the line.
func (j job) matches(line, output []byte) bool {
	if j.want == nil {
		return bytes.Equal(line, output)
	}
	var got map[string]any
	return json.Unmarshal(output, &got) == nil && reflect.DeepEqual(got, j.want(line))
}

// transform returns the keys of a source with one such interceptor.
func transform(keys map[string]string) map[string]string {
	source := map[string]string{"interceptors": "t", "interceptors.t.type": "transform"}
	for key, value := range keys {
		source["interceptors.t."+key] = value
	}
	return source
}

func groupsOf(pattern *regexp.Regexp) func([]byte) map[string]any {
	return func(line []byte) map[string]any {
		fields := map[string]any{}
		for i, text := range pattern.FindSubmatch(line)[1:] {
			fields[pattern.SubexpNames()[i+1]] = string(text)
		}
		return fields
	}
}
