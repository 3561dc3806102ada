package sink

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
)

// An endpoint records each request, and answers with the status in its body, if
// that is a number.
type endpoint struct {
	mu       sync.Mutex
	requests []string
	last     *http.Request
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.requests, e.last = append(e.requests, r.Method+" "+r.URL.Path+" "+string(body)), r
	if status, err := strconv.Atoi(string(body)); err == nil && r.URL.Path != "/moved" {
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.WriteHeader(status)
	} else {
		_, _ = io.WriteString(w, strings.Repeat("thanks", 1000))
	}
}

func (e *endpoint) seen() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.requests
}

func serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	srv := httptest.NewServer(handler)
	t.Cleanup(srv.Close)
	return srv.URL
}

func TestEachBodyIsPostedOnceOnOneConnection(t *testing.T) {
	var e endpoint
	r := newRig(t, "http").open("endpoint="+serve(t, &e)+"/in # comment", "contentTypeHeader=application/json", "acceptHeader=*/*")
	require.Equal(t, 1, r.BatchSize(), "so that a failure takes back no other event")
	require.NoError(t, r.write("a", "", "204"))
	requireFailure(t, r.write("500"))
	require.NoError(t, r.write("b"))
	require.Equal(t, []string{"POST /in a", "POST /in 204", "POST /in 500", "POST /in b"}, e.seen())
	require.Equal(t, "application/json */*", e.last.Header.Get("Content-Type")+" "+e.last.Header.Get("Accept"))
	require.Equal(t, 1, r.count("EmptyEventCount"))
	require.Equal(t, 1, r.count("ConnectionCreatedCount"))
}

func TestTheStatusDecidesTheEventsFate(t *testing.T) {
	delivered := func(t *testing.T, err error) { t.Helper(); require.NoError(t, err) }
	deadLettered := func(t *testing.T, err error) { t.Helper(); requireRefusal(t, 0, err) }
	blamed := func(t *testing.T, err error) { t.Helper(); requireRefusalByDestination(t, 0, err) }
	for _, tc := range []struct {
		status, settings string
		fate             func(*testing.T, error)
		posts            int
	}{
		{"200", "", delivered, 1},
		{"201", "defaultRollback=true\nrollback.200=false", delivered, 1},
		{"202", "rollback.202=true", requireFailure, 1},
		{"400", "", blamed, 1},
		{"409", "", blamed, 1},
		{"413", "rollback.400=true\nrollback.5XX=true", blamed, 1},
		{"422", "defaultBackoff=true", blamed, 1},
		{"400", "rollback.400=true", requireFailure, 1},
		{"400", "rollback.4XX=true", requireFailure, 1},
		{"400", "defaultRollback=TRUE # comment", requireFailure, 1},
		{"400", "rollback.4XX=false", deadLettered, 1},
		{"401", "", requireFailure, 1},
		{"403", "", requireFailure, 1},
		{"404", "", requireFailure, 1},
		{"408", "", requireFailure, 1},
		{"415", "", requireFailure, 1},
		{"429", "", requireFailure, 1},
		{"404", "rollback.4XX=false", deadLettered, 1},
		{"404", "Rollback.4xx=FALSE # comment", deadLettered, 1},
		{"429", "rollback.4XX=false\nrollback.429=true", requireFailure, 1},
		{"503", "defaultRollback=false", deadLettered, 1},
		{"503", "backoff.5XX=false", requireFailure, 3},
	} {
		t.Run(tc.status+" "+tc.settings, func(t *testing.T) {
			var e endpoint
			r := newRig(t, "http").open("endpoint="+serve(t, &e), tc.settings)
			tc.fate(t, r.write(tc.status))
			require.Len(t, e.seen(), tc.posts)
			require.Empty(t, r.warnings)
		})
	}
}

type inMemory struct{ http.Handler }

func (h inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func TestBackoffSlowsDeadLettersAndNotDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "http").open("endpoint=http://localhost/", "rollback.400=false")
		r.Sink.(*httpSink).SetTransport(inMemory{&endpoint{}})
		var waits []int
		for status := range strings.FieldsSeq("200 400 400 400 400 400 400 200 200") {
			start := time.Now()
			require.Equal(t, status == "200", r.write(status) == nil)
			waits = append(waits, int(time.Since(start)/time.Second))
		}
		require.Equal(t, []int{0, 0, 1, 2, 3, 4, 5, 5, 0}, waits)
	})
}

func TestOnlyARedirectThatKeepsThePostAndTheServerIsFollowed(t *testing.T) {
	var other endpoint
	elsewhere := serve(t, &other)
	for _, tc := range []struct {
		status, to string
		posts      int
		delivered  bool
	}{
		{"301", "/moved", 1, false},
		{"302", "/moved", 1, false},
		{"303", "/moved", 1, false},
		{"307", "/moved", 2, true},
		{"308", "/moved", 2, true},
		{"307", elsewhere + "/moved", 1, false},
		{"307", "%23again", 6, false},
	} {
		var e endpoint
		err := newRig(t, "http").open("endpoint=" + serve(t, &e) + "/?to=" + tc.to).write(tc.status)
		require.Len(t, e.seen(), tc.posts, tc)
		if tc.delivered {
			require.NoError(t, err)
			require.Equal(t, "POST /moved "+tc.status, e.seen()[1])
		} else {
			requireFailure(t, err)
		}
	}
	require.Empty(t, other.seen())
}

func TestCredentialsAreSentAndNeverShown(t *testing.T) {
	var e endpoint
	srv := httptest.NewServer(&e)
	defer srv.Close()
	r := newRig(t, "http").open("endpoint=http://secret1:secret2@" + srv.Listener.Addr().String() + "/secret3?key=secret4")
	rejection := r.write("401")
	user, password, _ := e.last.BasicAuth()
	require.Equal(t, "secret1 secret2", user+" "+password)
	srv.Close()
	for _, err := range []error{rejection, r.write("a"), newRig(t, "http").check("endpoint=http://u:secret%zz@host/")} {
		requireFailure(t, err)
		require.NotContains(t, err.Error()+r.log.String(), "secret")
	}
}

func TestEveryWaitForTheServerEnds(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/endless" {
			_ = http.NewResponseController(w).Flush()
		}
		<-release
	}))
	r := newRig(t, "http").open("endpoint="+address, "requestTimeout=50")
	require.ErrorContains(t, r.write("no answer"), "timeout")
	require.ErrorContains(t, r.write(strings.Repeat("never read", 4<<20)), "timeout")
	require.NoError(t, newRig(t, "http").open("endpoint="+address+"/endless", "requestTimeout=500").write("answered"))

	ctx, stop := stopping(t)
	stop(10 * time.Millisecond)
	patient := newRig(t, "http").open("endpoint="+address, "requestTimeout=1h")
	require.ErrorIs(t, patient.writeBatch(ctx, []event.Event{event.NewText("a", nil)}), context.Canceled)
}

func TestAStopLetsAPostInFlightFinish(t *testing.T) {
	ctx, stop := stopping(t)
	r := newRig(t, "http").open("endpoint=" + serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { stop(time.Hour) })))
	require.NoError(t, r.writeBatch(ctx, []event.Event{event.NewText("a", nil)}))
}

func TestHTTPSUsesTheGlobalTruststore(t *testing.T) {
	ca := testcert.NewCA()
	srv := httptest.NewUnstartedServer(&endpoint{})
	srv.TLS, srv.Config.ErrorLog = ca.ServerConfig(ca.Server()), log.New(io.Discard, "", 0)
	srv.StartTLS()
	defer srv.Close()
	require.ErrorContains(t, newRig(t, "http").open("endpoint="+srv.URL).write("a"), "certificate")

	truststore, err := ca.WriteTruststore(t.TempDir(), testcert.PEM)
	require.NoError(t, err)
	r := newRig(t, "http")
	r.setup.Defines = map[string]string{"javax.net.ssl.trustStore": truststore}
	require.NoError(t, r.open("endpoint="+srv.URL).write("a"))
}

func TestJavasProxyPropertiesAreObeyed(t *testing.T) {
	var proxy, direct endpoint
	host, port, err := net.SplitHostPort(strings.TrimPrefix(serve(t, &proxy), "http://"))
	require.NoError(t, err)
	r := newRig(t, "http")
	r.setup.Defines = map[string]string{"http.proxyHost": host, "http.proxyPort": port, "http.nonProxyHosts": ""}
	require.NoError(t, r.open("endpoint="+serve(t, &direct)+"/in").write("a"))
	require.Equal(t, []string{"POST /in a"}, proxy.seen())
	require.Empty(t, direct.seen())
}

func TestHTTPSettingsAreChecked(t *testing.T) {
	for settings, want := range map[string][]string{
		"endpoint=":                   {"endpoint"},
		"endpoint=localhost:8080":     {"endpoint"},
		"endpoint=ftp://localhost":    {"endpoint"},
		"connectTimeout=0":            {"connectTimeout"},
		`acceptHeader=a\r\nCookie: b`: {"acceptHeader"},
		"defaultRollback=no":          {"defaultRollback"},
		"backoff.4xx=no":              {"backoff.4xx"},
	} {
		require.Equal(t, want, faultyKeys(t, newRig(t, "http").check("endpoint=http://localhost", settings)), settings)
	}
	r := newRig(t, "http").open("endpoint=HTTP://localhost", "defaultIncrementMetrics=false", "incrementMetrics.200=true", "rollback.40X=false")
	require.Equal(t, []string{"defaultIncrementMetrics", "incrementMetrics.200", "rollback.40X"}, r.warnedKeys())
}
