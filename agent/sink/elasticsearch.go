package sink

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/httpsink"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func elasticsearchType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "elasticsearch",
		Aliases: []string{"opensearch", flumeElasticsearch + "ElasticSearchSink"},
		Help: "Creates a document for each event in Elasticsearch or OpenSearch, through the bulk API. A body that is a JSON object " +
			"is the document, and any other body is wrapped in a JSON object. A document that the server is too busy for is sent again, and one that it " +
			"rejects goes to the dead-letter file with the reason. See [HTTP, ClickHouse and Elasticsearch](http.md#elasticsearch-and-opensearch).",
		New: func() component.Sink { return &elasticsearch{} },
	}
}

const (
	keyAPIKey = "auth.apiKey"

	// maxIDSize is the server's limit, over which it refuses the whole request.
	maxIDSize = 512
	// bulkFilter reduces each item of a response to its status and its error.
	bulkFilter = "filter_path=errors,error,items.*.status,items.*.error"
)

// An elasticsearch sink is its own [httpsink.Format].
type elasticsearch struct {
	httpsink.Sink
	endpoint, apiKey, idHeader string
	index                      indexNamer
	documents                  documentWriter
	flume                      flumeElasticsearchKeys

	duplicates *atomic.Int64 // nil without idHeader
}

func (s *elasticsearch) Keys() []config.Key {
	return slices.Concat([]config.Key{
		config.Secret(&s.endpoint, httpsink.KeyEndpoint, "The server's URL, such as `https://host:9200`, or several with spaces or commas "+
			"between them. The servers are used in turn, and a server that fails is skipped for a while.").Word(),
	}, s.index.keys(), []config.Key{
		config.Bool(&s.documents.needsTime, "dataStream",
			"Whether `index` names a data stream. If so, a document with no `@timestamp` is given one.").Default(false),
		config.String(&s.idHeader, "idHeader", "The header with each document's id. An event whose id is already in its index "+
			"is not stored again, so a retry creates no duplicate.").Word(),
		config.Secret(&s.apiKey, keyAPIKey, "An API key, encoded or as `id:key`.").Security().NotEmpty(),
	}, s.SharedKeys(httpsink.Defaults{BatchSize: 1000, RequestTimeout: 90 * time.Second}), s.flume.keys())
}

func (s *elasticsearch) Configure(setup *component.Setup) error {
	if s.idHeader != "" {
		s.duplicates = setup.Counters.Counter("DuplicateEventCount")
	}
	s.documents.layout = s.flume.layout()
	endpoints, endpointErr := s.endpoints()
	header, headerErr := s.header()
	if err := errors.Join(endpointErr, headerErr, s.index.configure(setup, &s.flume)); err != nil {
		return err
	}
	return s.Init(setup, httpsink.Options{Format: s, Endpoints: endpoints, Path: "/_bulk", Query: bulkFilter, Header: header})
}

func (s *elasticsearch) endpoints() (urls []*url.URL, err error) {
	list := splitList(s.endpoint)
	if len(list) == 0 {
		return s.flume.endpoints()
	}
	for _, text := range list {
		endpoint, err := httpsink.ParseEndpoint(text)
		if err != nil {
			return nil, &config.ConfigError{Key: httpsink.KeyEndpoint, Want: "URLs such as https://host:9200"}
		}
		urls = append(urls, endpoint)
	}
	return urls, nil
}

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func (s *elasticsearch) header() (http.Header, error) {
	header := http.Header{"Content-Type": {"application/x-ndjson"}, "Accept": {"application/json"}}
	key, err := httpsink.ParseHeaderValue(s.apiKey)
	if err != nil {
		return nil, &config.ConfigError{Key: keyAPIKey, Err: err}
	}
	if strings.Contains(key, ":") {
		key = base64.StdEncoding.EncodeToString([]byte(key))
	}
	if key != "" {
		header.Set("Authorization", "ApiKey "+key)
	}
	return header, nil
}

// Encode uses the action create, which suits both indices and data streams, and never
// overwrites a document.
func (s *elasticsearch) Encode(dst []byte, events []event.Event, omit func(int, error)) []byte {
	now := time.Now()
	for i := range events {
		e := &events[i]
		index, indexErr := s.index.of(e)
		id, idErr := s.idOf(e)
		if err := cmp.Or(indexErr, idErr); err != nil {
			omit(i, err)
			continue
		}
		dst = eventjson.AppendString(append(dst, `{"create":{"_index":`...), index)
		if id != "" {
			dst = eventjson.AppendString(append(dst, `,"_id":`...), id)
		}
		dst = append(s.documents.append(append(dst, "}}\n"...), e, now), '\n')
	}
	return dst
}

// idOf returns "" if the server should choose the id.
func (s *elasticsearch) idOf(e *event.Event) (string, error) {
	if s.idHeader == "" {
		return "", nil
	}
	id, _ := e.Headers.Get(s.idHeader)
	// JSON would replace bad bytes, and so make duplicates of different events.
	if len(id) > maxIDSize || !utf8.ValidString(id) {
		return "", fmt.Errorf("the id in the header %s is not UTF-8, or is longer than %d bytes", s.idHeader, maxIDSize)
	}
	return id, nil
}

func (s *elasticsearch) Locate(e *event.Event) (string, error) {
	index, err := s.index.of(e)
	return string(index), err
}

func (s *elasticsearch) Interpret(r *httpsink.Response) httpsink.Result {
	if !r.IsSuccess() {
		result := r.Result()
		// The server reports on bad documents one by one. It responds 400 to a wrong path or parameter.
		if result.Outcome == httpsink.Refused && !strings.Contains(string(r.Body), `"action_request_validation_exception"`) {
			result.Outcome = httpsink.Failed
		}
		return result
	}
	switch errorsMember(r.Body) {
	case "false":
		return httpsink.Result{Outcome: httpsink.Accepted}
	case "true":
		failed, actions, err := readBulkItems(r, s.duplicates)
		if actions != r.Events {
			return httpsink.Result{Outcome: httpsink.Failed, Err: cmp.Or(err, r.Error("with the wrong number of items", string(r.Body)))}
		}
		return httpsink.Result{Outcome: httpsink.Accepted, Items: failed}
	}
	return httpsink.Result{Outcome: httpsink.Failed, Err: r.Error("with something other than a bulk response", string(r.Body))}
}
