package sink

import (
	"net/http"

	"example.com/millrace/agent/component"
	"example.com/millrace/rpcclient"
)

var rpcInFlume = component.InFlume{
	BatchSize:   component.FlumeNumber{Default: 100, Keys: []string{"batch-size"}},
	IgnoredKeys: []string{"connection-reset-interval"},
}

func (s *rpc) Differences() component.Differences {
	keys := &s.settings
	trustsAll := keys.word(rpcclient.KeyTrustAllCerts) == "true"
	list := component.Differences{}.
		If(keys.word(rpcclient.KeySSL) == "true" && !trustsAll,
			"With `ssl`, the server's certificate must name the host, or `server-name` if that is set; Flume does not check the name.").
		Always("The batch size is halved after a timeout, or after three rejections or closed connections in a row. It grows back later.",
			"An event over `max-event-size`, or with more headers than a Millrace agent accepts, goes to the dead-letter file.")
	if keys.thrift {
		for _, key := range []string{rpcclient.KeyConnectTimeout, rpcclient.KeyTrustAllCerts, rpcclient.KeyClientType} {
			list = list.If(keys.word(key) != "", "`"+key+"` takes effect; Flume's thrift sink ignores it.")
		}
	}
	return list
}

func (s *httpSink) Differences() component.Differences {
	p := &s.policy
	rollsBack := p.rollback.fallback != "false"
	mayGiveUp := !rollsBack
	for code, rollback := range p.rollback.overrides {
		mayGiveUp = mayGiveUp || !*rollback && code[0] != '2'
	}
	_, coversBadRequest := p.rollback.of(http.StatusBadRequest, true)
	_, namesSuccess := p.rollback.overrides["2XX"]
	_, namesOK := p.rollback.overrides["200"]
	return component.Differences{}.
		If(rollsBack && !namesSuccess && !namesOK,
			"A 2xx response means delivered; by default Flume rolls back on any status, even 200, and posts the event forever.").
		If(!coversBadRequest, "An event that gets 400, 409, 413 or 422 goes to the dead-letter file, where Flume keeps retrying it.").
		If(mayGiveUp, "An event that gets an error and is not rolled back goes to the dead-letter file, where Flume drops it.").
		Always("A rollback or a network error counts as a failure, so a sink group tries its next sink. `Retry-After` is respected.",
			"Only a 307 or 308 redirect to the same scheme, host and port is followed.").
		If(s.hasUserInURL, "A user and password in `endpoint` are sent as basic authentication.")
}

func (s *fileRoll) Differences() component.Differences {
	return component.DifferencesOf(s.serializer).
		Always("Events are synced to disk before the commit, and a failed write leaves no partial event.",
			"The directory is created if it is missing, and no file is overwritten.",
			"A file is created at its first event, so no file is empty.").
		If(s.interval > 0, "`sink.rollInterval` counts from a file's first event, rather than from the sink's start.")
}

func (s *logger) Differences() component.Differences {
	return component.Differences{}.
		Always("Each event is one line on standard error, with headers in the event's order and control characters escaped.").
		If(s.maxBytes != dumpColumns, "`maxBytesToLog` takes effect; Flume always shows 16 bytes.")
}

func (*null) Differences() component.Differences {
	return component.Differences{}.Always("Progress is logged at most once in 10 seconds.")
}
