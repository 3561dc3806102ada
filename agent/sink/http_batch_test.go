package sink

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/httpsink"
	"example.com/millrace/event"
)

func texts(bodies ...string) (events []event.Event) {
	for _, body := range bodies {
		events = append(events, event.NewText(body, nil))
	}
	return events
}

// deadLetters writes events, and returns the reason for each body that was refused.
func (r *rig) deadLetters(events []event.Event) map[string]string {
	r.tb.Helper()
	batch := component.NewBatch(events, nil)
	require.NoError(r.tb, r.Write(r.tb.Context(), batch))
	reasons := map[string]string{}
	for _, refusal := range batch.Outcome().Refusals {
		reasons[string(refusal.Event.Body)] = refusal.Err.Error()
	}
	return reasons
}

// advice returns what an operator is shown for err.
func (r *rig) advice(err error) string {
	health := component.NewHealth(r.setup.Log)
	health.Raise(component.Condition{Err: err})
	return health.Conditions()[0].Summary + ". " + health.Conditions()[0].NextStep
}

func bodyOf(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	return string(body)
}

func TestEachFormatMakesOneRequestOfABatch(t *testing.T) {
	events := texts("plain \"text\"\n", "{\r\n \"a\": \"b c\"\r\n}", "", "two\r\nlines", "1]")
	events[0].Headers.Set("host", "web")
	for settings, want := range map[string]string{
		"":                  `text/plain plain "text"` + "\n" + `{"a":"b c"}` + "\n" + `two\r\nlines` + "\n1]\n",
		"format=JSON_array": `application/json ["plain \"text\"\n",{"a":"b c"},"two\r\nlines","1]"]`,
		"format=flume\ncontentTypeHeader=a/b": `a/b [{"headers":{"host":"web"},"body":"plain \"text\"\n"},` +
			`{"headers":{},"body":"{\r\n \"a\": \"b c\"\r\n}"},{"headers":{},"body":""},` +
			`{"headers":{},"body":"two\r\nlines"},{"headers":{},"body":"1]"}]`,
	} {
		var got []string
		r := openInMemory(t, func(_ http.ResponseWriter, r *http.Request) {
			got = append(got, r.Header.Get("Content-Type")+" "+bodyOf(r))
		}, "batchSize=10", settings)
		require.Empty(t, r.deadLetters(events))
		require.Equal(t, []string{want}, got)
	}
}

// anyBodies are made of the pieces that could end a line, a string or an element.
var anyBodies = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"\n", "\r", " ", `"`, `\`, ",", "[", "]", "{", "}", `{"a":`, `{}`, `"@timestamp":1`, "1", "\xff", "\uFEFF"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5).Draw(t, "pieces"), "")
}), 1, 5)

func TestNoEventBreaksOutOfItsLineOrElement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := texts(anyBodies.Draw(t, "bodies")...)
		lines := string((&httpSink{format: formatLines}).Encode(nil, events, nil))
		require.Equal(t, len(events), strings.Count(lines, "\n"))
		require.NotContains(t, lines, "\r")

		var elements []json.RawMessage
		require.NoError(t, json.Unmarshal((&httpSink{format: formatJSONArray}).Encode(nil, events, nil), &elements))
		require.Len(t, elements, len(events))
	})
}

func TestJSONIsToldFromOtherText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, body := range append(anyBodies.Draw(t, "bodies"), " null\n", "-1.5e3", `"a b"`, "[a] [b]") {
			require.Equal(t, json.Valid([]byte(body)), isJSON(body), "%q", body)
		}
	})
}

func TestEncodingAllocatesNothingForAnEvent(t *testing.T) {
	events := texts(`10.0.0.1 - - "GET / HTTP/1.1" 200`, "[INFO] started", `{"a":[1]}`)
	for _, format := range []httpsink.Format{
		&httpSink{format: formatLines}, &httpSink{format: formatJSONArray}, &httpSink{format: formatFlume},
		openElasticsearch(t, nil, "index=logs-%Y").Sink.(*elasticsearch), &otlpSink{},
	} {
		var body []byte
		require.Zero(t, testing.AllocsPerRun(10, func() { body = format.Encode(body[:0], events, nil) }), "%T", format)
	}
}

func TestFlumesFormatDeadLettersWhatItWouldDamage(t *testing.T) {
	r := openInMemory(t, new(endpoint).ServeHTTP, "format=flume", "batchSize=2")
	require.Equal(t, map[string]string{"\xff": errNotText.Error()}, r.deadLetters(texts("a", "\xff")))
}

func TestARollbackKeyDeadLettersOnlyTheBadEventOfABatch(t *testing.T) {
	r := openInMemory(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(bodyOf(r), "bad") {
			w.WriteHeader(http.StatusBadRequest)
		}
	}, "batchSize=10", "rollback.4XX=false", "defaultBackoff=false")
	requireRefusal(t, 2, r.write("a", "b", "bad", "c"))
}

func TestErrorsInA200AreNeverADelivery(t *testing.T) {
	respond := func(body string, settings ...string) *rig {
		return openInMemory(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }, settings...)
	}
	requireRefusalByDestination(t, 0, respond(bulk(201, 400)).write("a"))
	requireRefusalByDestination(t, 1, respond(bulk(201, 400), "batchSize=2").write("a", "b"))
	requireFailure(t, respond(bulk(400, 429), "rollback.200=false").write("a"))
	requireFailure(t, respond(bulk(400), "batchSize=2").write("a", "b"))
	requireFailure(t, respond(`{ "took": 1, "errors" : true }`).write("a"))
	for _, fine := range []string{bulk(201), `no errors`, `{"stats":{"errors":true}}`, `{"errors":[]}`} {
		require.NoError(t, respond(fine).write("a"), fine)
	}
}

func TestClickHousesMalformedRowIsFoundInFewInserts(t *testing.T) {
	var inserts []int
	r := openInMemory(t, func(w http.ResponseWriter, r *http.Request) {
		body := bodyOf(r)
		inserts = append(inserts, strings.Count(body, "\n"))
		if before, _, found := strings.Cut(body, "bad"); found {
			http.Error(w, fmt.Sprintf("Code: 27, e.displayText() = DB::Exception: Cannot parse input: expected { before: bad (at row 1): (at row %d)",
				strings.Count(before, "\n")+1), http.StatusInternalServerError)
		}
	}, "batchSize=100")
	reasons := r.deadLetters(texts(strings.Fields(strings.Repeat("{} ", 70) + "bad" + strings.Repeat(" {}", 29))...))
	require.Len(t, reasons, 1)
	require.Contains(t, reasons["bad"], "Cannot parse input")
	require.Equal(t, []int{100, 70, 1, 29}, inserts)
}

func TestClickHousesOtherErrorsBlameNoEvent(t *testing.T) {
	for message, status := range map[string]int{
		"Code: 62, e.displayText() = DB::Exception: Syntax error: (at row 1)":                    400,
		"Code: 241. DB::Exception: Memory limit exceeded: (while reading the value of key line)": 500,
		"Code: 252. DB::Exception: Too many parts":                                               500,
	} {
		r := openInMemory(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, message, status) }, "batchSize=2")
		requireFailure(t, r.write("a", "b"))
	}
}
