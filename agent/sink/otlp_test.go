package sink

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/otlp"
)

// An otlpServer is a transport that responds as a function says.
type otlpServer struct {
	requests []*http.Request
	times    []time.Time
	respond  func(body []byte) otlpReply
}

type otlpReply struct {
	status          int
	header, trailer http.Header
	body            string
}

func (s *otlpServer) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	s.requests, s.times = append(s.requests, r), append(s.times, time.Now())
	reply := s.respond(body)
	return &http.Response{
		StatusCode: reply.status, Header: reply.header, Trailer: reply.trailer, Body: io.NopCloser(bytes.NewBufferString(reply.body)),
	}, err
}

func openOTLP(t *testing.T, respond func(body []byte) otlpReply, lines ...string) (*rig, *otlpServer) {
	t.Helper()
	r, server := newRig(t, "otlp"), &otlpServer{respond: respond}
	r.open(append([]string{"endpoint=http://127.0.0.1:1", "compression=none"}, lines...)...)
	r.Sink.(*otlpSink).SetTransport(server)
	return r, server
}

func replyWith(reply otlpReply) func([]byte) otlpReply {
	return func([]byte) otlpReply { return reply }
}

func httpReply(status int, contentType, body string) otlpReply {
	return otlpReply{status: status, header: http.Header{"Content-Type": {contentType}}, body: body}
}

func grpcReply(status otlp.Status, message string) otlpReply {
	reply := httpReply(200, otlp.ContentGRPC, "")
	if status.Code != otlp.OK {
		status.SetGRPC(reply.header, "")
		return reply
	}
	reply.body, reply.trailer = "\x00\x00\x00\x00"+string(byte(len(message)))+message, http.Header{"Grpc-Status": {"0"}}
	return reply
}

func TestOTLPAddsItsPathOnce(t *testing.T) {
	for endpoint, want := range map[string]string{"": "/v1/logs", "/otlp/": "/otlp/v1/logs", "/otlp/v1/logs": "/otlp/v1/logs"} {
		r, server := openOTLP(t, replyWith(httpReply(200, "text/plain", "OK")), "endpoint=http://127.0.0.1:1"+endpoint)
		require.NoError(t, r.write("a"))
		assert.Equal(t, want, server.requests[0].URL.Path)
	}
}

func TestGRPCIgnoresTheEndpointsPath(t *testing.T) {
	r, server := openOTLP(t, replyWith(grpcReply(otlp.Status{}, "")), "endpoint=http://127.0.0.1:1/v1/logs", "protocol=grpc")
	require.NoError(t, r.write("a"))
	assert.Equal(t, otlp.GRPCPath, server.requests[0].URL.Path)
}

func TestOTLPKeepsEventsUnlessAnErrorBlamesThem(t *testing.T) {
	const cause = "the server's cause"
	for name, tc := range map[string]struct {
		protocol string
		reply    otlpReply
	}{
		"wrong token":  {otlpProtobuf, httpReply(401, otlp.ContentProtobuf, string(otlp.Status{Message: cause}.Protobuf()))},
		"internal":     {otlpJSON, httpReply(500, otlp.ContentJSON, `{"message":"`+cause+`"}`)},
		"proxy":        {otlpGRPC, httpReply(400, "text/plain", cause)},
		"gRPC token":   {otlpGRPC, grpcReply(otlp.Status{Code: otlp.Unauthenticated, Message: cause}, "")},
		"gRPC quota":   {otlpGRPC, grpcReply(otlp.Status{Code: otlp.ResourceExhausted, Message: cause}, "")},
		"gRPC unknown": {otlpGRPC, grpcReply(otlp.Status{Code: 99, Message: cause}, "")},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := openOTLP(t, replyWith(tc.reply), "protocol="+tc.protocol)
			err := r.write("a", "b")
			requireFailure(t, err)
			assert.ErrorContains(t, err, cause)
		})
	}
}

func TestOTLPDoesNotTakeAnyStatus200ForSuccess(t *testing.T) {
	r, _ := openOTLP(t, replyWith(httpReply(200, "text/html", "<p>Log in</p>")))
	requireFailure(t, r.write("a"))
	r, _ = openOTLP(t, replyWith(httpReply(200, otlp.ContentGRPC, "")), "protocol=grpc")
	requireFailure(t, r.write("a"))
}

func TestOTLPFindsTheRecordThatGRPCRefuses(t *testing.T) {
	for _, status := range []otlp.Status{
		{Code: otlp.InvalidArgument, Message: "no"},
		{Code: otlp.ResourceExhausted, Message: "grpc: received message larger than max (5 vs. 4)"},
		{Code: otlp.ResourceExhausted, Message: "the request is too large: the limit is 4 bytes"},
	} {
		r, _ := openOTLP(t, func(body []byte) otlpReply {
			if bytes.Contains(body, []byte("malformed")) {
				return grpcReply(status, "")
			}
			return grpcReply(otlp.Status{}, "")
		}, "protocol=grpc")
		requireRefusalByDestination(t, 2, r.write("a", "b", "malformed", "c"))
	}
}

func TestOTLPWaitsAsLongAsRetryInfoAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := openOTLP(t, replyWith(grpcReply(otlp.Status{Code: otlp.ResourceExhausted, Retry: true, RetryDelay: time.Minute}, "")), "protocol=grpc")
		for len(server.times) < 2 {
			requireFailure(t, r.write("a"))
			time.Sleep(time.Second)
		}
		assert.InDelta(t, time.Minute, server.times[1].Sub(server.times[0]), float64(time.Second))
	})
}

func TestOTLPObeysPartialSuccess(t *testing.T) {
	const oneRejected = "\x0a\x0b\x08\x01\x12\x07too old"
	for protocol, reply := range map[string]otlpReply{
		otlpProtobuf: httpReply(200, otlp.ContentProtobuf, oneRejected),
		otlpJSON:     httpReply(200, otlp.ContentJSON, `{"partialSuccess":{"rejectedLogRecords":"1","errorMessage":"too old"}}`),
		otlpGRPC:     grpcReply(otlp.Status{}, oneRejected),
	} {
		r, server := openOTLP(t, replyWith(reply), "protocol="+protocol)
		require.NoError(t, r.write("a", "b"))
		assert.Contains(t, r.log.String(), "too old")

		err := r.write("c")
		requireRefusalByDestination(t, 0, err)
		assert.ErrorContains(t, err, "too old")

		assert.Len(t, server.requests, 2, "neither is sent again")
		losses := r.setup.Health.Losses()
		require.Len(t, losses, 1)
		assert.Equal(t, component.Loss{Reason: lossRejectedByServer, Events: 1, NextStep: losses[0].NextStep}, losses[0].Loss)
	}
}
