package httpsink

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A wordSink sends each body and a space, and omits the body "omit". A response may list
// an outcome for each event: a for accepted, b for busy and f for failed.
type wordSink struct {
	Sink
	endpoints []string
	grpc      bool
	encoded   int // events, each as often as it was encoded
}

func (s *wordSink) Keys() []config.Key {
	return append(s.SharedKeys(Defaults{BatchSize: 1000, RequestTimeout: time.Minute}),
		config.List(&s.endpoints, KeyEndpoint, "").Default([]string{"http://localhost"}), config.Bool(&s.grpc, "grpc", ""))
}

func (s *wordSink) Configure(setup *component.Setup) error {
	options := Options{Format: s, GRPC: s.grpc}
	for _, text := range s.endpoints {
		endpoint, err := ParseEndpoint(text)
		if err != nil {
			return err
		}
		options.Endpoints = append(options.Endpoints, endpoint)
	}
	return s.Init(setup, options)
}

func (s *wordSink) Encode(dst []byte, events []event.Event, omit func(int, error)) []byte {
	s.encoded += len(events)
	for i, e := range events {
		if string(e.Body) == "omit" {
			omit(i, errors.New("omitted"))
		} else {
			dst = append(append(dst, e.Body...), ' ')
		}
	}
	return dst
}

func (*wordSink) Interpret(r *Response) Result {
	result := r.Result()
	for i, letter := range r.Header.Get("Items") {
		if letter != 'a' {
			result.Items = append(result.Items, Item{i, map[rune]Outcome{'b': Busy, 'f': Failed}[letter], r.Error("no", "")})
		}
	}
	return result
}

func build(settings ...string) (*wordSink, error) {
	file, err := config.Parse(strings.NewReader(strings.Join(settings, "\n")))
	if err != nil {
		return nil, err
	}
	s := &wordSink{}
	_, err = component.Build(s, file.Properties(), component.Setup{})
	return s, err
}

// open uses the network if server is nil.
func open(t *testing.T, server http.RoundTripper, settings ...string) *wordSink {
	t.Helper()
	s, err := build(settings...)
	require.NoError(t, err)
	if server != nil {
		s.SetTransport(server)
	}
	require.NoError(t, s.Open(t.Context()))
	t.Cleanup(func() { require.NoError(t, s.Close(context.Background())) })
	return s
}

func (s *wordSink) write(ctx context.Context, words string) (*component.Batch, error) {
	var events []event.Event
	for word := range strings.FieldsSeq(words) {
		events = append(events, event.NewText(word, nil))
	}
	batch := component.NewBatch(events, nil)
	err := s.Write(ctx, batch)
	if !slices.EqualFunc(events, strings.Fields(words), func(e event.Event, word string) bool { return string(e.Body) == word }) {
		panic("Write changed the batch")
	}
	clear(events) // as the agent may
	return batch, err
}

// mustWrite returns the bodies that were refused.
func (s *wordSink) mustWrite(t *testing.T, words string) (refused []string) {
	t.Helper()
	batch, err := s.write(t.Context(), words)
	require.NoError(t, err)
	for _, r := range batch.Outcome().Refusals {
		refused = append(refused, string(r.Event.Body))
	}
	return refused
}

// A server is in memory, and records the body of each request.
type server struct {
	respond func(w http.ResponseWriter, r *http.Request, body string)

	mu     sync.Mutex
	bodies []string
}

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	s.bodies = append(s.bodies, string(body))
	s.mu.Unlock()
	recorder := httptest.NewRecorder()
	if s.respond != nil {
		s.respond(recorder, r, string(body))
	}
	return recorder.Result(), context.Cause(r.Context())
}

func TestEveryGoodEventArrivesOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		words := rapid.SliceOf(rapid.SampledFrom([]string{"good", "good", "good", "bad", "omit", strings.Repeat("huge", 20)})).Draw(rt, "words")
		var good, bad, stored []string
		for i, word := range words {
			if word == "good" {
				words[i] = fmt.Sprint(i)
				good = append(good, words[i])
			} else {
				bad = append(bad, word)
			}
		}
		limit := rapid.IntRange(1, 200).Draw(rt, "maxBatchBytes")
		s := open(t, &server{respond: func(w http.ResponseWriter, _ *http.Request, body string) {
			require.True(rt, len(body) <= limit || len(strings.Fields(body)) == 1, body)
			switch {
			case len(body) > 50:
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			case strings.Contains(body, "bad"):
				w.WriteHeader(http.StatusBadRequest)
			default:
				stored = append(stored, strings.Fields(body)...)
			}
		}}, fmt.Sprint("maxBatchBytes=", limit))
		require.ElementsMatch(rt, bad, s.mustWrite(t, strings.Join(words, " ")))
		require.Equal(rt, good, stored)
	})
}

func TestBadEventsCostFewRequestsAndBytes(t *testing.T) {
	for _, tc := range []struct {
		words    string
		requests int
	}{
		{strings.Repeat("ok ", 700) + "bad " + strings.Repeat("ok ", 299), 13},
		{strings.Repeat("bad ", 1000), 1011},
		{strings.Repeat("ok bad ", 500), 1520},
	} {
		srv := &server{respond: func(w http.ResponseWriter, _ *http.Request, body string) {
			if strings.Contains(body, "bad") {
				w.WriteHeader(http.StatusBadRequest)
			}
		}}
		require.Len(t, open(t, srv).mustWrite(t, tc.words), strings.Count(tc.words, "bad"))
		require.LessOrEqual(t, len(srv.bodies), tc.requests)
		require.LessOrEqual(t, len(strings.Join(srv.bodies, "")), 5*len(tc.words))
	}
}

func TestABatchOfSeveralRequestsIsEncodedOnce(t *testing.T) {
	srv := &server{}
	s := open(t, srv, "maxBatchBytes=1000")
	s.mustWrite(t, strings.Repeat("0123456789 ", 500))
	require.Greater(t, len(srv.bodies), 5)
	require.Equal(t, 500, s.encoded)
}

func TestRequestsStaySmallForAWhileAfterA413(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := 4
		srv := &server{respond: func(w http.ResponseWriter, _ *http.Request, body string) {
			if len(body) > limit {
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			}
		}}
		s := open(t, srv)
		s.mustWrite(t, "a b c d")
		srv.bodies, limit = nil, 100
		s.mustWrite(t, "e f g h")
		require.Greater(t, len(srv.bodies), 1)
		time.Sleep(sizeLimitAge)
		srv.bodies = nil
		s.mustWrite(t, "i j k l")
		require.Equal(t, []string{"i j k l "}, srv.bodies)
	})
}

func TestWhatWasAcceptedIsNotRepeatedAfterARollback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		items := []string{"afa", "fa", "b", "b", "b", "b", "b", "a", "a"}
		srv := &server{respond: func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.Header().Set("Items", items[0])
			items = items[1:]
		}}
		s := open(t, srv)
		for _, words := range []string{"x y z", "x y z x", "x y z x"} {
			_, err := s.write(t.Context(), words)
			require.Error(t, err)
		}
		s.mustWrite(t, "x y z x")
		s.mustWrite(t, "x")
		require.Equal(t, slices.Concat([]string{"x y z ", "y x "}, slices.Repeat([]string{"y "}, 6), []string{"x "}), srv.bodies)
	})
}

func TestBatchesInFlightAreBoundedAndFinishInAnyOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, &server{respond: func(w http.ResponseWriter, _ *http.Request, body string) {
			pause, err := time.ParseDuration(strings.TrimSpace(body))
			if err != nil {
				w.WriteHeader(http.StatusBadGateway)
			}
			time.Sleep(pause)
		}}, "maxInFlight=2")
		began := time.Now()
		slow, _ := s.write(t.Context(), "9s")
		quick, _ := s.write(t.Context(), "1s")
		failing, err := s.write(t.Context(), "x")
		require.NoError(t, err)
		require.Equal(t, time.Second, time.Since(began))
		require.True(t, quick.Outcome().Finished)
		require.False(t, slow.Outcome().Finished)

		require.ErrorContains(t, s.Sync(t.Context()), "502")
		require.Equal(t, component.Outcome{Deferred: true, Finished: true}, slow.Outcome())
		require.ErrorContains(t, failing.Outcome().Err, "502")
	})
}

func TestAStopFinishesTheBatchesInFlightThatItCan(t *testing.T) {
	for name, stop := range map[string]func(context.Context, *wordSink){
		"close": func(ctx context.Context, s *wordSink) { _ = s.Close(ctx) },
		"sync": func(ctx context.Context, s *wordSink) {
			deadline, _ := ctx.Deadline()
			ctx, cancel := context.WithCancelCause(ctx)
			cancel(&component.Stopping{Deadline: deadline})
			_ = s.Sync(ctx)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := open(t, &server{respond: func(_ http.ResponseWriter, r *http.Request, body string) {
				if body == "hang " {
					<-r.Context().Done()
				}
				time.Sleep(time.Second)
			}}, "maxInFlight=2")
			hung, _ := s.write(t.Context(), "hang")
			slow, _ := s.write(t.Context(), "slow")
			ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
			defer cancel()
			stop(ctx, s)
			require.NoError(t, ctx.Err(), name)
			require.Equal(t, component.Outcome{Deferred: true, Finished: true}, slow.Outcome(), name)
			require.Error(t, hung.Outcome().Err, name)
		})
	}
}

func TestMinIntervalDelaysOnlyBatchesThatAreNotFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := open(t, &server{}, "batchSize=2", "minInterval=1s"), time.Now()
		var times []time.Duration
		for _, words := range []string{"a", "b", "c d", "e"} {
			s.mustWrite(t, words)
			times = append(times, time.Since(began))
		}
		require.Equal(t, []time.Duration{0, time.Second, time.Second, 2 * time.Second}, times)
	})
}

func TestEndpointsTakeTurnsAndOneThatFailsIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hosts, down string
		s := open(t, &server{respond: func(w http.ResponseWriter, r *http.Request, _ string) {
			hosts += r.URL.Host
			if r.URL.Host == down {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}}, "endpoint=http://a http://b")
		writeTwice := func() string {
			hosts = ""
			s.mustWrite(t, "x")
			s.mustWrite(t, "x")
			return hosts
		}
		require.Equal(t, "ab", writeTwice())
		down = "a"
		require.Equal(t, "abb", writeTwice())
		require.Equal(t, "1 of 2 endpoints failing", s.health.Conditions()[0].Summary)
		down = ""
		time.Sleep(time.Minute)
		require.Contains(t, writeTwice(), "a")
		require.Empty(t, s.health.Conditions())
	})
}

func TestRequestsAreCompressed(t *testing.T) {
	for name, decode := range map[string]func(io.Reader) (io.Reader, error){
		"gzip": func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		"zstd": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
	} {
		var coding string
		srv := &server{respond: func(_ http.ResponseWriter, r *http.Request, _ string) { coding = r.Header.Get("Content-Encoding") }}
		open(t, srv, "compression="+name).mustWrite(t, "a b")
		reader, err := decode(strings.NewReader(srv.bodies[0]))
		require.NoError(t, err)
		text, err := io.ReadAll(reader)
		require.NoError(t, err)
		require.Equal(t, name+": a b ", coding+": "+string(text))
	}
}

func TestAUnaryCallIsOnePrefixedMessageOverHTTP2(t *testing.T) {
	ca, calls := testcert.NewCA(), make(chan string, 1)
	srv := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		calls <- fmt.Sprint(r.Proto, " ", r.Header.Get("Te"), " ", bytes.Equal(body, append(binary.BigEndian.AppendUint32([]byte{0}, 2), "a "...)))
	}))
	srv.TLS, srv.EnableHTTP2, srv.Config.ErrorLog = ca.ServerConfig(ca.Server()), true, log.New(io.Discard, "", 0)
	srv.StartTLS()
	defer srv.Close()
	truststore, err := ca.WriteTruststore(t.TempDir(), testcert.PEM)
	require.NoError(t, err)
	open(t, nil, "grpc=true", "endpoint="+srv.URL, "truststore="+strings.ReplaceAll(truststore, `\`, "/")).mustWrite(t, "a")
	require.Equal(t, "HTTP/2.0 trailers true", <-calls)
}

func TestCredentialsAreMaskedAndStayWithTheirHost(t *testing.T) {
	for settings, want := range map[string]string{
		"auth.token=secret":                      "Bearer secret",
		"auth.username=me\nauth.password=secret": "Basic bWU6c2VjcmV0",
		"headers.authorization=Splunk secret123": "Splunk secret123",
	} {
		var sent []string
		s := open(t, &server{respond: func(w http.ResponseWriter, r *http.Request, _ string) {
			sent = append(sent, r.URL.Host+" "+r.Header.Get("Authorization"))
			w.Header().Set("Location", "http://elsewhere.test/")
			http.Error(w, strings.Fields(want)[1]+" "+r.Header.Get("X-Api-Key"), http.StatusTemporaryRedirect)
		}}, settings, "headers.X-API-Key=another-secret")
		_, err := s.write(t.Context(), "a")
		require.ErrorContains(t, err, "redirects to: *** ***")
		require.Equal(t, []string{"localhost " + want}, sent)
	}
}

func TestSharedSettingsAreChecked(t *testing.T) {
	for settings, key := range map[string]string{
		`headers.A=secret\r\nB: c`:                   "headers.A",
		`headers.A\ B=secret`:                        "headers.A B",
		"headers.content-encoding=gzip":              "headers.content-encoding",
		"auth.token=t\nheaders.Authorization=secret": "headers.Authorization",
		"auth.password=secret":                       "auth.username",
		"truststore=ca.pem":                          "truststore",
		"ssl=true":                                   "ssl",
	} {
		_, err := build(settings)
		var wrong *config.ConfigError
		require.ErrorAs(t, err, &wrong, settings)
		require.Equal(t, key, wrong.Key)
		require.NotContains(t, err.Error(), "secret")
	}
}
