package fluentbit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/internal/otlp"
	"example.com/millrace/agent/test/bench/measure"
)

// lineMark is in each line of an access log once, and no format escapes it.
const lineMark = " HTTP/"

// addrMark stands for the receiver's host:port, in an output that takes no host and port.
const addrMark = "ADDRESS"

// A remote is the destination of a job that sends an access log over HTTP.
type remote struct {
	// sink has Millrace's keys besides endpoint, and output has Fluent Bit's lines besides
	// host and port.
	sink   map[string]string
	output string
	// endpointKey is the key of Millrace's endpoint, if it has another name.
	endpointKey string
	// unpack is set if the requests are compressed.
	unpack func(body io.Reader) (io.Reader, error)
	// respond returns the body of the response to so many events. It may be nil.
	respond func(events int) string
	// texts returns the strings in a request, which include its lines.
	texts func(body []byte) []string
}

func (r *remote) open(body io.Reader) (io.Reader, error) {
	if r.unpack == nil {
		return body, nil
	}
	return r.unpack(body)
}

func (r *remote) fluentBitOutput(addr string) string {
	if strings.Contains(r.output, addrMark) {
		return strings.Replace(r.output, addrMark, addr, 1)
	}
	return r.output + " host " + strings.Replace(addr, ":", "\n port ", 1) + "\n"
}

func jsonStrings(body []byte) (texts []string) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	for {
		token, err := decoder.Token()
		if err != nil {
			return texts // the comparison fails if that is too early
		}
		if text, ok := token.(string); ok {
			texts = append(texts, text)
		}
	}
}

type unmetered struct{}

func (unmetered) Take(int) error { return nil }

func recordBodies(request []byte) (bodies []string) {
	events, _ := otlp.Decode(request, unmetered{}) // the comparison fails if this does
	for _, e := range events {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

func bulkResponse(events int) string {
	return `{"errors":false,"items":[` + strings.TrimSuffix(strings.Repeat(`{"create":{"status":201}},`, events), ",") + `]}`
}

// post runs the agent until a receiver has counted so many lines. The receiver does little
// else, since it shares the cores. It gives each body to inspect, if that is not nil.
func (r runner) post(ctx context.Context, input string, lines int64, inspect func(body []byte)) (measure.Sample, error) {
	var received atomic.Int64
	buffers := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(body)
		body.Reset()
		text, err := r.job.remote.open(request.Body)
		if err != nil {
			return // it has no events, or else the count is wrong
		}
		_, _ = body.ReadFrom(text) // the count is then wrong
		if inspect != nil {
			inspect(body.Bytes())
		}
		events := bytes.Count(body.Bytes(), []byte(lineMark))
		if respond := r.job.remote.respond; respond != nil {
			response := respond(events)
			w.Header().Set("Content-Length", fmt.Sprint(len(response)))
			fmt.Fprint(w, response)
		}
		received.Add(int64(events))
	}))
	defer receiver.Close()
	h := r.h.Scope()
	defer h.Close()

	began := time.Now()
	p, err := r.start(ctx, h, r.job, input, receiver.Listener.Addr().String())
	if err != nil {
		return measure.Sample{}, err
	}
	return p.await(ctx, measure.Counter{Pause: pollInterval, Read: func() (int64, error) { return received.Load(), nil }}, lines, lines, began)
}

// postTrial first checks that each line of sample, which is the file short, arrives intact.
func (r runner) postTrial(ctx context.Context, sample []byte, short, long string, lines int64) (measure.Trial, error) {
	var (
		mu  sync.Mutex
		got []string
	)
	_, err := r.post(ctx, short, sampleLines, func(body []byte) {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, slices.DeleteFunc(r.job.remote.texts(body), func(text string) bool { return !strings.Contains(text, lineMark) })...)
	})
	want := strings.Split(strings.TrimSuffix(string(sample), "\n"), "\n")
	if err == nil && !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		err = fmt.Errorf("the %d lines that arrived differ from the %d in the file", len(got), len(want))
	}
	return func(ctx context.Context) (measure.Sample, error) { return r.post(ctx, long, lines, nil) }, err
}
