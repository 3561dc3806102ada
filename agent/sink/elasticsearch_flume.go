package sink

import (
	"errors"
	"net"
	"net/url"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/httpsink"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const (
	flumeElasticsearch = "org.apache.flume.sink.elasticsearch."

	keyHostNames = "hostNames"
	keyIndexName = "indexName"

	simpleIndexNames = "simple"
)

// A documentLayout is one of Flume's serializers, or empty for our own layout.
type documentLayout string

const (
	logstashLayout documentLayout = "logstash"
	dynamicLayout  documentLayout = "dynamic"
)

// flumeElasticsearchKeys are those of the sink that Flume had until 1.9.
type flumeElasticsearchKeys struct {
	hostNames, client, indexName, builder string
	serializer                            documentLayout
}

func (k *flumeElasticsearchKeys) keys() []config.Key {
	return []config.Key{
		config.Secret(&k.hostNames, keyHostNames, "Flume's list of `host:port`, in place of `endpoint`. It needs `client = rest`.").Word(),
		config.Enum(&k.client, "client", "Flume's choice of protocol for `hostNames`. Only `rest` is supported.",
			config.Choice("rest"), config.Choice("transport")),
		config.String(&k.indexName, keyIndexName, "Flume's key for the prefix of the index name, in place of `index`. With `hostNames`, the default is `flume`.").Word(),
		config.Enum(&k.builder, "indexNameBuilder", "Unless it is `simple`, `indexName` is followed by `-yyyy-MM-dd` in UTC. Flume's class names work too.",
			config.Choice("time", flumeElasticsearch+"TimeBasedIndexNameBuilder"), config.Choice(simpleIndexNames, flumeElasticsearch+"SimpleIndexNameBuilder")),
		config.Enum(&k.serializer, "serializer", "One of Flume's document layouts. Flume's class names work too. "+
			"With `hostNames` or `indexName`, the default is `logstash`.",
			config.Choice(logstashLayout, flumeElasticsearch+"ElasticSearchLogStashEventSerializer"),
			config.Choice(dynamicLayout, flumeElasticsearch+"ElasticSearchDynamicSerializer")),
		config.Unused("indexNameBuilder.", "Flume ignores it too; for another date or zone, set index and timeZone in place of indexName"),
		config.Unused("indexType", "documents have had no types since Elasticsearch 7"),
		config.Unused("clusterName", "only the transport protocol names the cluster"),
		config.Unused("ttl", "Elasticsearch 5 removed the expiry of documents; delete old indices with a lifecycle policy on the server"),
	}
}

// inUse reports whether the sink was configured for Flume, and so keeps Flume's defaults.
func (k *flumeElasticsearchKeys) inUse() bool { return k.hostNames != "" || k.indexName != "" }

func (k *flumeElasticsearchKeys) layout() documentLayout {
	if k.serializer == "" && k.inUse() {
		return logstashLayout
	}
	return k.serializer
}

// endpoints returns the URLs of hostNames.
func (k *flumeElasticsearchKeys) endpoints() (urls []*url.URL, err error) {
	hosts := splitList(k.hostNames)
	if len(hosts) == 0 {
		return nil, &config.ConfigError{Key: httpsink.KeyEndpoint, Err: config.ErrNotSet, Want: "a URL such as https://host:9200"}
	}
	var overHTTP []string
	for _, host := range hosts {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		parsed, err := httpsink.ParseEndpoint(host)
		if err != nil {
			return nil, &config.ConfigError{Key: keyHostNames, Want: "a list such as host1:9200,host2:9200"}
		}
		urls = append(urls, parsed)
		overHTTP = append(overHTTP, net.JoinHostPort(parsed.Hostname(), "9200"))
	}
	if k.client != "rest" {
		return nil, &config.ConfigError{
			Key: keyHostNames, Err: errors.New("the transport client, which is Flume's default, is not supported"),
			Want: "client = rest, and the servers' HTTP ports, usually hostNames = " + strings.Join(overHTTP, ","),
		}
	}
	return urls, nil
}

// logstashFields are the fields that repeat a header, unless a header has the field's own name.
var logstashFields = []struct{ header, field string }{
	{"source", "@source"}, {"type", "@type"}, {"host", "@source_host"}, {"src_path", "@source_path"},
}

func (w *documentWriter) appendLogstash(dst []byte, e *event.Event) []byte {
	has := func(header string) bool {
		value, _ := e.Headers.Get(header)
		return strings.TrimSpace(value) != ""
	}
	dst = w.appendField(append(dst, '{'), "@message", view(e.Body))
	if millis, ok := millisOf(e); ok && !has("@timestamp") {
		dst = append(w.appendTime(appendName(dst, "@timestamp"), millis), ',')
	}
	for _, f := range logstashFields {
		if value, _ := e.Headers.Get(f.header); has(f.header) && !has(f.field) {
			dst = w.appendField(dst, f.field, value)
		}
	}
	dst = append(dst, `"@fields":{`...)
	for _, h := range e.Headers {
		dst = w.appendField(dst, h.Key, h.Value)
	}
	return append(closeObject(dst), '}')
}

func (w *documentWriter) appendDynamic(dst []byte, e *event.Event) []byte {
	dst = w.appendField(append(dst, '{'), "body", view(e.Body))
	for _, h := range e.Headers {
		dst = w.appendField(dst, h.Key, h.Value)
	}
	return closeObject(dst)
}

// appendField appends a member and a comma. As in Flume, a value that is an object stays one.
func (w *documentWriter) appendField(dst []byte, name, value string) []byte {
	dst = appendName(dst, name)
	if object, ok := w.object(value); ok {
		return append(appendJSON(dst, object), ',')
	}
	return append(eventjson.AppendString(dst, value), ',')
}

func (s *elasticsearch) Differences() component.Differences {
	return component.Differences{}.If(s.flume.inUse(),
		"A document that the server rejects goes to the dead-letter file, where Flume 1.9's REST client counts it as delivered.",
		"The default `batchSize` is 1,000, where Flume's is 100.")
}
