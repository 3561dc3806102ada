package source

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/compress"
	"example.com/millrace/agent/internal/otlp"
	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
)

// An exporter sends to an otlp source in one encoding.
type exporter struct {
	t           *testing.T
	contentType string
	base, path  string
	header      http.Header
	transport   *http.Transport
}

// An exportResult has the HTTP status, which for gRPC is always 200.
type exportResult struct {
	otlp.Status
	httpStatus int
}

func inEachEncoding(t *testing.T, own props, put putFunc, test func(r *rig, x *exporter)) {
	t.Helper()
	for _, contentType := range []string{otlp.ContentProtobuf, otlp.ContentJSON, otlp.ContentGRPC} {
		t.Run(contentType, func(t *testing.T) {
			r := start(t, "otlp", own, put)
			test(r, newExporter(t, r, contentType))
		})
	}
}

func newExporter(t *testing.T, r *rig, contentType string) *exporter {
	t.Helper()
	x := &exporter{t, contentType, "http://" + r.addr, otlp.HTTPPath, http.Header{"Content-Type": {contentType}}, new(http.Transport)}
	if x.isGRPC() {
		x.path, x.transport.Protocols = otlp.GRPCPath, new(http.Protocols)
		x.transport.Protocols.SetUnencryptedHTTP2(true)
		x.transport.Protocols.SetHTTP2(true)
	}
	t.Cleanup(x.transport.CloseIdleConnections)
	return x
}

func (x *exporter) isGRPC() bool { return x.contentType == otlp.ContentGRPC }

func (x *exporter) encode(bodies ...string) []byte {
	var events []event.Event
	for _, body := range bodies {
		events = append(events, event.NewText(body, nil))
	}
	if x.contentType == otlp.ContentJSON {
		return new(otlp.Encoder).AppendJSON(nil, events)
	}
	return new(otlp.Encoder).Append(nil, events)
}

func (x *exporter) export(bodies ...string) exportResult { return x.send(x.encode(bodies...), "") }

// send takes a message that is already in the given coding.
func (x *exporter) send(message []byte, coding string) exportResult {
	if !x.isGRPC() {
		x.header.Set("Content-Encoding", coding)
		return x.post(message)
	}
	x.header.Set("Grpc-Encoding", coding)
	return x.post(grpcFrame(message, coding != ""))
}

func grpcFrame(message []byte, isCompressed bool) []byte {
	flag := []byte{0}
	if isCompressed {
		flag[0] = 1
	}
	return append(binary.BigEndian.AppendUint32(flag, uint32(len(message))), message...)
}

func (x *exporter) post(body []byte) exportResult {
	x.t.Helper()
	request, err := http.NewRequestWithContext(x.t.Context(), http.MethodPost, x.base+x.path, bytes.NewReader(body))
	require.NoError(x.t, err)
	request.Header = x.header.Clone()
	response, err := x.transport.RoundTrip(request)
	require.NoError(x.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(x.t, err)
	require.Equal(x.t, x.contentType, response.Header.Get("Content-Type"))

	result := exportResult{httpStatus: response.StatusCode}
	if !x.isGRPC() {
		result.Status, err = otlp.ParseStatus(text, x.contentType)
		require.NoError(x.t, err)
		result.RetryDelay, err = time.ParseDuration(response.Header.Get("Retry-After") + "s")
		result.Retry = err == nil
		return result
	}
	header := response.Header
	if len(text) > 0 {
		header = response.Trailer
	}
	var found bool
	result.Status, found = otlp.GRPCStatus(header)
	require.True(x.t, found)
	return result
}

func (x *exporter) requireOutcome(got exportResult, httpStatus int, code otlp.Code) {
	x.t.Helper()
	if x.isGRPC() {
		httpStatus = http.StatusOK
	}
	require.Equal(x.t, httpStatus, got.httpStatus, got.Message)
	require.Equal(x.t, code, got.Code, got.Message)
	require.Equal(x.t, code == otlp.Unavailable, got.Retry && got.RetryDelay == time.Second)
	require.Equal(x.t, code == otlp.OK, got.Message == "")
}

func compressed(t *testing.T, with compress.Func, content []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, with(&out, content))
	return out.Bytes()
}

func TestOTLPTakesEveryEncodingAndCompression(t *testing.T) {
	inEachEncoding(t, nil, nil, func(r *rig, x *exporter) {
		x.requireOutcome(x.export("a", "b"), 200, otlp.OK)
		x.requireOutcome(x.send(compressed(x.t, compress.Gzip, x.encode("c")), "gzip"), 200, otlp.OK)
		x.requireOutcome(x.send(compressed(x.t, compress.Zstandard, x.encode("d")), "zstd"), 200, otlp.OK)
		x.requireOutcome(x.export(), 200, otlp.OK)
		assert.Equal(x.t, []string{"a", "b", "c", "d"}, r.bodies())
		assert.Zero(x.t, r.source.(*otlpSource).memory.inUse())
	})
}

func TestOTLPAsksForARetryUnlessTheRecordsAreAtFault(t *testing.T) {
	for name, put := range map[string]putFunc{
		"full":  failWith(component.ErrFull),
		"disk":  failWith(errors.New("no space left on device")),
		"panic": func(context.Context, []event.Event) error { panic("in a channel") },
	} {
		t.Run(name, func(t *testing.T) {
			inEachEncoding(t, nil, put, func(_ *rig, x *exporter) { x.requireOutcome(x.export("a"), 503, otlp.Unavailable) })
		})
	}
	inEachEncoding(t, nil, nil, func(r *rig, x *exporter) {
		memory := &r.source.(*otlpSource).memory
		memory.mu.Lock()
		memory.used = memory.total
		memory.mu.Unlock()
		x.requireOutcome(x.export("a"), 503, otlp.Unavailable)
	})
}

func TestOTLPRefusesBadRequestsForGood(t *testing.T) {
	inEachEncoding(t, props{"max-request-size": "1000"}, nil, func(r *rig, x *exporter) {
		whole, large := x.encode("a"), x.encode(strings.Repeat("a", 1000))
		x.requireOutcome(x.send(whole[:len(whole)-1], ""), 400, otlp.InvalidArgument)
		x.requireOutcome(x.send(large, ""), 413, otlp.ResourceExhausted)
		x.requireOutcome(x.send(compressed(x.t, compress.Gzip, large), "gzip"), 413, otlp.ResourceExhausted)
		x.requireOutcome(x.send(whole, "snappy"), 415, otlp.Unimplemented)
		x.path = "/v1/traces"
		x.requireOutcome(x.send(whole, ""), 404, otlp.Unimplemented)
		assert.Empty(x.t, r.events())
	})
}

func TestAGRPCCallIsOneWholeMessage(t *testing.T) {
	r := start(t, "otlp", nil, nil)
	x := newExporter(t, r, otlp.ContentGRPC)
	one := x.encode("a")
	two := grpcFrame(bytes.Repeat(one, 2), false)
	for _, body := range [][]byte{nil, two[:len(two)-len(one)], bytes.Repeat(two, 2), grpcFrame(one, true)} {
		x.requireOutcome(x.post(body), 400, otlp.InvalidArgument)
	}
	assert.Empty(t, r.events())
}

func TestOTLPDemandsItsTokenOverTLS(t *testing.T) {
	ca, keystore, _ := stores(t)
	own := props{"ssl": "true", "keystore": keystore, "keystore-password": testcert.Password, "auth.token": "secret"}
	inEachEncoding(t, own, nil, func(r *rig, x *exporter) {
		x.base, x.transport.TLSClientConfig = "https://"+r.addr, &tls.Config{RootCAs: ca.Pool()}
		x.requireOutcome(x.export("a"), 401, otlp.Unauthenticated)
		x.header.Set("Authorization", "Bearer secret")
		x.requireOutcome(x.export("b"), 200, otlp.OK)
		assert.Equal(x.t, []string{"b"}, r.bodies())
	})
}

func TestOTLPRespondsToTheCallsInFlightAtAStop(t *testing.T) {
	channel := newStall()
	r := start(t, "otlp", nil, channel.put)
	x := newExporter(t, r, otlp.ContentGRPC)
	go func() {
		<-channel.entered
		r.cancel()
		close(channel.release)
	}()
	x.requireOutcome(x.export("a"), 200, otlp.OK)
	assert.Equal(t, []string{"a"}, r.bodies())
}

// A smallChannel refuses every whole batch.
type smallChannel struct{ *rig }

func (smallChannel) Capacity() component.Size                 { return component.Size{Events: 1, Bytes: 1 << 20} }
func (smallChannel) Put(context.Context, []event.Event) error { return component.ErrNeverFits }

func TestOTLPStoresABatchThatIsLargerThanItsChannel(t *testing.T) {
	r, err := build(t, "otlp", props{"request-timeout": "1ms"})
	require.NoError(t, err)
	serve := func() int {
		request, err := http.NewRequest(http.MethodPost, otlp.HTTPPath, bytes.NewReader(new(exporter).encode("a", "b")))
		require.NoError(t, err)
		request.Header.Set("Content-Type", otlp.ContentProtobuf)
		status, _ := r.source.(*otlpSource).serve(t.Context(), smallChannel{r}, newOTLPCall(nil, request), unlimitedLease())
		return status
	}
	assert.Equal(t, 200, serve())
	r.put = newStall().put
	assert.Equal(t, 503, serve())
	assert.Equal(t, []string{"a", "b"}, r.bodies())
}

func TestAnOTLPSampleIsASeriesOfJSONRequests(t *testing.T) {
	x := exporter{contentType: otlp.ContentJSON}
	sample := "\ufeff" + string(x.encode("a", "b")) + "\r\n\r\n" + string(x.encode("c"))
	events, err := new(otlpSource).ReadSample("", []byte(sample))
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c"}, bodiesOf(events))
}
