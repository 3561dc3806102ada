//go:build stores && linux

package stores

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/storeproc"
)

func TestStores(t *testing.T) {
	binary, err := agentproc.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	for name, test := range map[string]func(*testing.T, agentproc.Binary){"ClickHouse": testClickHouse, "OpenSearch": testOpenSearch} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, binary)
		})
	}
}

func testClickHouse(t *testing.T, binary agentproc.Binary) { //nolint:thelper // it is the test
	s, conf := startClickHouse(t), recipe(t, "ClickHouse", "properties")
	s.Call(http.MethodPost, "/", recipe(t, "ClickHouse", "sql"))

	const insert = "endpoint = http://localhost:8123/?query=INSERT INTO "
	for key, cause := range map[string]string{
		"auth.password = wrong":               "HTTP 401 Unauthorized",
		"auth.username = reader":              "does not let this user insert",
		insert + "missing FORMAT JSONEachRow": "no such table",
		insert + "logs FROMAT JSONEachRow":    "cannot parse the query",
		insert + "logs FORMAT CSV":            "cannot read the rows",
		"compression = zstd":                  "does not support this compression",
	} {
		t.Run("AWrongSettingBlamesNoEvent/"+cause, func(t *testing.T) { startFlow(t, binary, s, conf, key).requireFailure(cause) })
	}

	t.Run("EveryLineIsStoredOrDeadLettered", func(t *testing.T) {
		startFlow(t, binary, s, conf).survive(s, []malformation{
			{`{"id":"x%d"}`, "Cannot parse input"},
			{`{"id":%d,"message":"cut sh`, "Cannot parse"},
			{`{"id":%d,"time":"yesterday"}`, "Cannot parse datetime"},
			{`{"id":%d,"colour":"red"}`, "Unknown field"},
			{`panic: line %d`, "Cannot parse input"},
		}, func() (distinct, rows int) {
			_, err := fmt.Sscan(s.Call(http.MethodPost, "/", "SELECT uniqExactIf(id, message = concat('line ', toString(id))), count() FROM logs"), &distinct, &rows)
			require.NoError(t, err)
			return distinct, rows
		})
	})
}

func testOpenSearch(t *testing.T, binary agentproc.Binary) { //nolint:thelper // it is the test
	s, conf := storeproc.StartOpenSearch(t), recipe(t, "Elasticsearch and OpenSearch", "properties")
	count := func(index, query string) int {
		var response struct{ Count int }
		// Either fails until the index exists, or has recovered.
		_, _ = s.Try(http.MethodPost, "/"+index+"/_refresh", "")
		text, _ := s.Try(http.MethodGet, "/"+index+"/_count?q="+query, "")
		_ = json.Unmarshal([]byte(text), &response)
		return response.Count
	}

	s.Call(http.MethodPut, "/readonly", `{"settings":{"index.blocks.write":true}}`)
	s.Call(http.MethodPut, "/closed", "")
	s.Call(http.MethodPost, "/closed/_close?wait_for_active_shards=0", "")
	s.Call(http.MethodPut, "/_cluster/settings", `{"persistent":{"action.auto_create_index":"-missing,+*"}}`)
	for key, cause := range map[string]string{
		"index = readonly":                               "cluster_block_exception",
		"index = closed":                                 "index_closed_exception",
		"index = missing":                                "index_not_found_exception",
		"index = _reserved":                              "invalid_index_name_exception",
		"endpoint = http://localhost:9200/a/b/c":         "HTTP 400 Bad Request",
		"endpoint = http://localhost:9200?pipeline=none": "illegal_argument_exception",
	} {
		t.Run("AWrongSettingBlamesNoEvent/"+cause, func(t *testing.T) { startFlow(t, binary, s, conf, key).requireFailure(cause) })
	}

	t.Run("ADataStreamTakesJSONAndText", func(t *testing.T) {
		s.Call(http.MethodPut, "/_index_template/stream", `{"index_patterns":["stream"],"data_stream":{}}`)
		f := startFlow(t, binary, s, conf, "index = stream", "dataStream = true", "compression = gzip")
		f.log(goodLine(1), goodLine(1), "line \xff \"2\"")
		f.await("both documents", func() bool { return f.delivered() == 3 })
		require.Equal(t, 2, count("stream", "message:line"))
	})

	t.Run("AHeaderThatIsNoIndexNameBlocksNothing", func(t *testing.T) {
		f := startFlow(t, binary, s, conf, "index = %{id}")
		bad := []string{"Upper", "a b", "a,b", "*", "remote:logs", "..", "_all", "<a-{now>", strings.Repeat("long", 70)}
		for _, name := range append(bad, "good") {
			f.log(`{"id":"` + name + `"}`)
		}
		f.await("every line", func() bool { return count("good", "*") == 1 && len(f.deadLetters()) == len(bad) })
	})

	t.Run("FlumesKeysGiveFlumesDocuments", func(t *testing.T) {
		flume := strings.Replace(conf, "type = elasticsearch", "type = org.apache.flume.sink.elasticsearch.ElasticSearchSink", 1)
		f := startFlow(t, binary, s, flume, "endpoint =", "index =", "hostNames = localhost:9200", "client = rest", "indexType = log")
		f.log(goodLine(7))
		f.await("the document", func() bool { return count("flume-*", "@message.id:7") == 1 })
	})

	t.Run("EveryLineIsStoredOnceOrDeadLettered", func(t *testing.T) {
		s.Call(http.MethodPut, "/logs", `{"mappings":{"dynamic":"strict","properties":{"id":{"type":"long"},`+
			`"time":{"type":"date","format":"yyyy-MM-dd HH:mm:ss"},"level":{"type":"keyword"},"message":{"type":"keyword"}}}}`)
		sum := startFlow(t, binary, s, conf).survive(s, []malformation{
			{`{"id":"x%d"}`, "failed to parse field [id]"},
			{`{"id":%d,"time":"yesterday"}`, "failed to parse field [time]"},
			{`{"id":%d,"colour":"red"}`, "strict_dynamic_mapping_exception"},
			{`panic: line %d`, "strict_dynamic_mapping_exception"},
		}, func() (distinct, rows int) {
			rows = count("logs", "*")
			return rows, rows
		})
		// The count is exact, so a duplicate could only stand in for a missing line, and would change the sum.
		var response struct {
			Aggregations struct{ IDs struct{ Value float64 } }
		}
		require.NoError(t, json.Unmarshal([]byte(s.Call(http.MethodPost, "/logs/_search?size=0", `{"aggs":{"ids":{"sum":{"field":"id"}}}}`)), &response))
		require.Equal(t, sum, int(response.Aggregations.IDs.Value))
	})
}
