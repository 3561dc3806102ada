package sink

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// bulk returns a response with an item for each status.
func bulk(statuses ...int) string {
	var items []string
	for _, status := range statuses {
		problem := ""
		if status >= 300 {
			problem = `,"error":{"type":"some_exception","reason":"why","caused_by":{"type":"deeper","reason":"because"}}`
		}
		items = append(items, fmt.Sprintf(`{"create":{"status":%d%s}}`, status, problem))
	}
	return fmt.Sprintf(`{"took":3,"errors":%t,"items":[%s]}`, slices.Max(statuses) >= 300, strings.Join(items, ","))
}

// A bulkServer gives its responses in turn, and then stores everything.
type bulkServer struct {
	responses []string
	bodies    []string
	last      *http.Request
}

func (b *bulkServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.bodies, b.last = append(b.bodies, bodyOf(r)), r
	response := `{"errors":false}`
	if len(b.responses) > 0 {
		response, b.responses = b.responses[0], b.responses[1:]
	}
	fmt.Fprint(w, response)
}

func openElasticsearch(t *testing.T, server http.Handler, settings ...string) *rig {
	t.Helper()
	r := newRig(t, "elasticsearch").open(append([]string{"endpoint=http://localhost:9200", "index=logs"}, settings...)...)
	r.Sink.(*elasticsearch).SetTransport(inMemory{server})
	return r
}

func withHeaders(body string, pairs ...string) event.Event {
	e := event.NewText(body, nil)
	for pair := range slices.Chunk(pairs, 2) {
		e.Headers.Set(pair[0], pair[1])
	}
	return e
}

func TestWhatDocumentAnEventBecomes(t *testing.T) {
	const (
		stamp = "1700000000123"
		then  = `"@timestamp":"2023-11-14T22:13:20.123Z"`
		now   = `"@timestamp":"2000-01-01T00:00:00.000Z"`
		flume = "endpoint=\nindex=\nhostNames=localhost:9200\nclient=rest\n"
	)
	for _, tc := range []struct {
		settings         string
		event            event.Event
		action, document string
	}{
		{"", withHeaders("\uFEFF{\n\"a\": 1.50}\r\n", "host", "web"), `"logs"`, `{"a":1.50}`},
		{"", withHeaders(`[1] "x"`), `"logs"`, `{` + now + `,"message":"[1] \"x\""}`},
		{"", withHeaders(`{"a":`, "timestamp", stamp), `"logs"`, `{` + then + `,"message":"{\"a\":","headers":{"timestamp":"` + stamp + `"}}`},
		{"dataStream=true", withHeaders(`{"a":1}`, "timestamp", stamp), `"logs"`, `{` + then + `,"a":1}`},
		{"dataStream=true", withHeaders(`{ }`), `"logs"`, `{` + now + `}`},
		{"dataStream=true", withHeaders(`{"@timestamp":5}`), `"logs"`, `{"@timestamp":5}`},
		{"idHeader=id\nindex=a-%{app}-%Y.%m.%d", withHeaders(`{}`, "id", `"}`, "app", "\n"), `"a-\n-2000.01.01","_id":"\"}"`, `{}`},
		{"index=<a-{now/d}>", withHeaders(`{}`), `"<a-{now/d}>"`, `{}`},
		{"index=a-%Y%m%d\ntimeZone=+08:00", withHeaders(`{}`, "timestamp", stamp), `"a-20231115"`, `{}`},
		{
			flume, withHeaders(`{"a":1}`, "timestamp", stamp, "host", "web"), `"flume-2023-11-14"`,
			`{"@message":{"a":1},` + then + `,"@source_host":"web","@fields":{"timestamp":"` + stamp + `","host":"web"}}`,
		},
		{
			flume + "indexName=%{app}\nindexNameBuilder=" + flumeElasticsearch + "SimpleIndexNameBuilder\n" +
				"serializer=" + flumeElasticsearch + "ElasticSearchDynamicSerializer",
			withHeaders("text", "app", "shop"), `"shop"`, `{"body":"text","app":"shop"}`,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var server bulkServer
			require.Empty(t, openElasticsearch(t, &server, tc.settings).deadLetters([]event.Event{tc.event}))
			require.Equal(t, []string{`{"create":{"_index":` + tc.action + "}}\n" + tc.document + "\n"}, server.bodies)
			require.Equal(t, "http://localhost:9200/_bulk?"+bulkFilter, server.last.URL.String())
		})
	}
}

func TestEveryDocumentIsOneObjectOnOneLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := documentWriter{
			layout:    rapid.SampledFrom([]documentLayout{"", logstashLayout, dynamicLayout}).Draw(t, "layout"),
			needsTime: rapid.Bool().Draw(t, "needsTime"),
		}
		for _, body := range anyBodies.Draw(t, "bodies") {
			document := w.append(nil, new(withHeaders(body, body, body)), time.Time{})
			require.NoError(t, json.Unmarshal(document, new(map[string]any)), "%s", document)
			require.NotContains(t, string(document), "\n")
		}
	})
}

func TestEachItemsStatusIsObeyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bulkServer{responses: []string{bulk(201, 429, 400, 409, 503), bulk(429, 201)}}
		r := openElasticsearch(t, &server, "idHeader=id")
		require.Equal(t, map[string]string{
			`{"n":2}`: "http://localhost:9200 responded status 400 for a document: some_exception: why: deeper: because",
		}, r.deadLetters(texts(`{"n":0}`, `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":4}`)))
		const action = `{"create":{"_index":"logs"}}` + "\n"
		require.Equal(t, []string{action + "{\"n\":1}\n" + action + "{\"n\":4}\n", action + "{\"n\":1}\n"}, server.bodies[1:])
		require.Equal(t, 1, r.count("DuplicateEventCount"))
	})
}

func TestAnEventWithNoUsableIndexOrIDIsDeadLettered(t *testing.T) {
	var server bulkServer
	r := openElasticsearch(t, &server, "index=%{app}", "idHeader=id")
	reasons := r.deadLetters([]event.Event{
		withHeaders("no index"), withHeaders("date math", "app", "<x-{now/d>"), withHeaders("{}", "app", "x"),
		withHeaders("long id", "app", "x", "id", strings.Repeat("9", 513)), withHeaders("binary id", "app", "x", "id", "\xff"),
	})
	require.Len(t, reasons, 4)
	require.Equal(t, []string{`{"create":{"_index":"x"}}` + "\n{}\n"}, server.bodies)

	index, err := r.Sink.(component.Locator).Locate(new(withHeaders("", "app", "shop")))
	require.NoError(t, err)
	require.Equal(t, "shop", index)
}

func TestAFaultThatIsNotTheEventsFailsTheSinkWithItsCause(t *testing.T) {
	item := func(status int, kind, reason string) string {
		return fmt.Sprintf(`{"errors":true,"items":[{"create":{"status":%d,"error":{"type":%q,"reason":%q}}}]}`, status, kind, reason)
	}
	for _, tc := range []struct {
		status       int
		body, advice string
	}{
		{401, `{"error":{"type":"security_exception"}}`, "HTTP 401 Unauthorized. Check the sink's credentials"},
		{200, item(403, "security_exception", "no permissions for [indices:data/write/index]"), "security_exception. Check the sink's credentials"},
		{200, item(429, "cluster_block_exception", "disk usage exceeded flood-stage watermark"), "Remove the block"},
		{200, item(404, "index_not_found_exception", "no such index"), "Create the index"},
		{200, item(400, "validation_exception", "this action would add [2] total shards"), "validation_exception"},
		{400, `{"error":"no handler found for uri"}`, "HTTP 400 Bad Request. Check endpoint"},
		{200, "<html>Log in</html>", "other than a bulk response"},
		{200, `{"errors":true,"items":[{"create":{"status":4`, "cannot be read"},
		{200, `{"errors":true,"items":[{"create":{"status":201}}]}`, `"errors": true`},
		{200, bulk(201, 400), "wrong number of items"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := openElasticsearch(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, tc.body, tc.status) }))
			err := r.write("a")
			requireFailure(t, err)
			require.Contains(t, r.advice(err), tc.advice)
		})
	}
}

func TestAnAPIKeyIsSentAndNeverShown(t *testing.T) {
	for _, key := range []string{"id:secret-key", "aWQ6c2VjcmV0LWtleQ=="} {
		var sent string
		err := openElasticsearch(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			sent = r.Header.Get("Authorization")
			http.Error(w, "unknown key "+strings.Fields(sent)[1], http.StatusUnauthorized)
		}), "auth.apiKey="+key).write("a")
		require.Equal(t, "ApiKey aWQ6c2VjcmV0LWtleQ==", sent)
		require.EqualError(t, err, "http://localhost:9200 responded 401 Unauthorized: unknown key ***")
	}
}

func TestElasticsearchSettingsAreChecked(t *testing.T) {
	for settings, want := range map[string][]string{
		"endpoint=":                         {"endpoint"},
		"endpoint=localhost:9200":           {"endpoint"},
		"endpoint=http://a, https://b":      {"endpoint"},
		"index=":                            {"index"},
		"index=Logs-%Y":                     {"index"},
		"index=<a-%{app}-{now/d}>":          {"index"},
		"indexName=logs":                    {"indexName"},
		"serializer=com.example.Serializer": {"serializer"},
		"auth.apiKey=k\nauth.token=t":       {"auth.token"},
	} {
		require.Equal(t, want, faultyKeys(t, newRig(t, "opensearch").check("endpoint=http://localhost", "index=logs", settings)), settings)
	}
}

func TestAFlumeFileIsToldWhatToChange(t *testing.T) {
	const file = "hostNames=es1:9300, es2\nindexName=foo\nindexType=bar\nclusterName=c\nbatchSize=500\nttl=5d\n"
	const class = flumeElasticsearch + "ElasticSearchSink"
	require.ErrorContains(t, newRig(t, class).check(file), "client = rest, and the servers' HTTP ports, usually hostNames = es1:9200,es2:9200")
	r := newRig(t, class).open(file, "client=rest", "hostNames=es1:9200,es2:9200")
	require.ElementsMatch(t, []string{"indexType", "clusterName", "ttl"}, r.warnedKeys())
}

func FuzzBulkResponse(f *testing.F) {
	f.Add(bulk(201, 400))
	f.Add(`{"errors":true,"items":[{"a":{},"b":{}},null]}`)
	f.Fuzz(func(t *testing.T, body string) {
		synctest.Test(t, func(t *testing.T) {
			err := openElasticsearch(t, &bulkServer{responses: slices.Repeat([]string{body}, 10)}).write("a", "b")
			if strings.HasPrefix(body, `{"errors":true`) {
				require.Error(t, err)
			}
		})
	})
}
