package sink

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

func openInMemory(t *testing.T, handler http.HandlerFunc, settings ...string) *rig {
	t.Helper()
	r := newRig(t, "http").open(append([]string{"endpoint=http://localhost/"}, settings...)...)
	r.Sink.(*httpSink).SetTransport(inMemory{handler})
	return r
}

func TestARefusalHasTheServersMessageAsOneShortLine(t *testing.T) {
	err := openInMemory(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "{\"error\":\n  \"bad \x1b[2J date\"}"+strings.Repeat("é", 1<<20), http.StatusBadRequest)
	}).write("a")
	requireRefusalByDestination(t, 0, err)
	require.ErrorContains(t, err, `http://localhost responded 400 Bad Request: {"error": "bad \x1b[2J date"}éé`)
	require.Less(t, len(err.Error()), 1024)
}

func TestAMessageThatRepeatsTheURLKeepsItsSecrets(t *testing.T) {
	err := openInMemory(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no logs at "+r.URL.RequestURI()+" for "+r.URL.Query().Get("key")+", secret-hook or pw", http.StatusNotFound)
	}, "endpoint=http://me:pw@localhost/logs/secret-hook?key=secret%2Bkey&v=1").write("a")
	require.EqualError(t, err, "http://localhost responded 404 Not Found: no logs at ***?*** for ***, *** or ***")

	health := component.NewHealth(newRig(t, "http").setup.Log)
	health.Raise(component.Condition{Err: err})
	require.Equal(t, "HTTP 404 Not Found", health.Conditions()[0].Summary)
}

func TestEventsThatAreBlamedDoNotSlowTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := openInMemory(t, new(endpoint).ServeHTTP), time.Now()
		for range 10 {
			requireRefusalByDestination(t, 0, r.write("400"))
		}
		require.NoError(t, r.write("200"))
		require.Zero(t, time.Since(began))
	})
}

func TestAnEmptyBodyIsNoProofThatTheServerAcceptsEvents(t *testing.T) {
	r := openInMemory(t, new(endpoint).ServeHTTP)
	requireRefusalByDestination(t, 0, r.write("400"))
	requireRefusalByDestination(t, 0, r.write(""))
	require.NoError(t, r.write("200", ""))
	require.Equal(t, component.Loss{Reason: "empty_body", Events: 1}, r.setup.Health.Losses()[0].Loss)
}

func TestA413IsSeenWhenTheServerHangsUpOnTheBody(t *testing.T) {
	r := newRig(t, "http").open("endpoint=" + serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 413 Content Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			_ = conn.Close()
		}
	})))
	body := strings.Repeat("x", 8<<20)
	for range 20 {
		requireRefusalByDestination(t, 0, r.write(body))
	}
}

func TestNothingIsPostedBeforeRetryAfter(t *testing.T) {
	for _, tc := range []struct {
		status              int
		retryAfter, setting string
		want                time.Duration
	}{
		{429, "2", "", 2 * time.Second},
		{503, "120", "defaultBackoff=false", 2 * time.Minute},
		{413, "30", "", 30 * time.Second},
		{503, "Mon, 02 Jan 2006 15:05:00 GMT", "", time.Minute},
		{503, "Mon, 02 Jan 2006 15:00:00 GMT", "", 0},
		{503, "99999999999999999999999", "", 10 * time.Minute},
		{503, "-5", "", 0},
		{503, "soon", "", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var posts []time.Time
			r := openInMemory(t, func(w http.ResponseWriter, _ *http.Request) {
				posts = append(posts, time.Now())
				if len(posts) == 1 {
					w.Header().Set("Date", "Mon, 02 Jan 2006 15:04:00 GMT")
					w.Header().Set("Retry-After", tc.retryAfter)
					w.WriteHeader(tc.status)
				}
			}, tc.setting)
			requireFailure(t, r.write("a"))
			for {
				began := time.Now()
				err := r.write("a")
				require.LessOrEqual(t, time.Since(began), 5*time.Second, "a group could not move on")
				if err == nil {
					break
				}
				requireFailure(t, err)
				time.Sleep(time.Second)
			}
			require.Equal(t, []time.Time{posts[0], posts[0].Add(tc.want)}, posts, tc)
		})
	}
}
