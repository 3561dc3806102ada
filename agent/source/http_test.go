package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
)

const oneEvent = `[{"headers":{"k":"v"},"body":"hello"}]`

// request writes a request with the given first words, such as "POST /".
func request(opening, body string, headers ...string) string {
	headers = append(headers, "Host: agent", fmt.Sprint("Content-Length: ", len(body)))
	return opening + " HTTP/1.1\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n" + body
}

func (r *rig) response(from io.Reader) (status int, body string) {
	r.tb.Helper()
	response, err := http.ReadResponse(bufio.NewReader(from), nil)
	require.NoError(r.tb, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.tb, err)
	if len(text) > 0 {
		require.Equal(r.tb, "text/plain; charset=utf-8", response.Header.Get("Content-Type"))
	}
	return response.StatusCode, string(text)
}

func (r *rig) ask(text string) (status int, body string) {
	r.tb.Helper()
	conn := r.dial("tcp")
	defer conn.Close()
	r.send(conn, text)
	return r.response(conn)
}

func (r *rig) status(text string) int {
	r.tb.Helper()
	status, _ := r.ask(text)
	return status
}

func (b *budget) inUse() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

func TestARequestIsOneBatch(t *testing.T) {
	r := start(t, "http", nil, nil)
	large := strings.Repeat("x", 300_000)
	assert.Equal(t, 200, r.status(request("POST /any/path", `[{"body":"`+large+`"},{"body":"é"}]`, "Content-Type: text/plain")))
	assert.Equal(t, 200, r.status(request("GET /", oneEvent)))
	assert.Equal(t, []int{2, 1}, r.batchSizes())
	assert.Equal(t, []string{large, "é", "hello"}, r.bodies())
	assert.Equal(t, hello, r.events()[2])
	assert.EqualValues(t, 2, r.figure("AppendBatchAcceptedCount"))
	r.stop()
	assert.Zero(t, r.source.(*httpSource).memory.inUse())
}

func TestEachFaultHasItsStatus(t *testing.T) {
	const chunked = "POST / HTTP/1.1\r\nHost: agent\r\nTransfer-Encoding: chunked\r\n\r\n"
	post := request("POST /", oneEvent)
	for name, tc := range map[string]struct {
		request string
		put     error
		status  int
		says    string
	}{
		"a probe when full": {request("POST /", "[]"), component.ErrFull, 200, ""},
		"full":              {post, component.ErrFull, 503, "full"},
		"never fits":        {post, component.ErrNeverFits, 413, "never fit"},
		"broken channel":    {post, errors.New("/private/path"), 500, "agent's log"},
		"bad syntax":        {request("POST /", "[{"), nil, 400, "the text ends"},
		"an object":         {request("POST /", "{}"), nil, 400, "want an array"},
		"no body":           {request("POST /", `[{"log":"order 1 paid"}]`), nil, 400, `"log"`},
		"empty":             {request("POST /", ""), nil, 500, "empty"},
		"a null event":      {request("POST /", "[null]"), nil, 500, "null"},
		"charset":           {request("POST /", "[]", "Content-Type: text/plain; charset=GBK"), nil, 500, "gbk"},
		"claims too much":   {"POST / HTTP/1.1\r\nHost: agent\r\nContent-Length: 9999999999\r\n\r\n", nil, 413, "100 bytes"},
		"sends too much":    {chunked + "65\r\n" + strings.Repeat(" ", 101) + "\r\n0\r\n\r\n", nil, 413, "100 bytes"},
		"just fits":         {chunked + "64\r\n[]" + strings.Repeat(" ", 98) + "\r\n0\r\n\r\n", nil, 200, ""},
		"OPTIONS":           {request("OPTIONS *", ""), nil, 403, "POST"},
		"TRACE":             {request("TRACE /", ""), nil, 403, "POST"},
		"PUT":               {request("PUT /", oneEvent), nil, 405, "POST"},
		"PATCH":             {request("PATCH /", oneEvent), nil, 501, "POST"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "http", props{"max-request-size": "100"}, failWith(tc.put))
			status, says := r.ask(tc.request)
			assert.Equal(t, tc.status, status)
			assert.Contains(t, says, tc.says)
			assert.Empty(t, r.events())
		})
	}
}

func TestABodyIsStoredInTheDeclaredCharset(t *testing.T) {
	for name, tc := range map[string]struct {
		sent          encoding.Encoding
		charset, want string
	}{
		"a mark":              {unicode.UTF8BOM, "; charset=UTF-8", "é"},
		"UTF-16":              {unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), `; charset="UTF-16"`, "\xfe\xff\x00\xe9"},
		"UTF-16 by mark only": {unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "", "é"},
		"UTF-32":              {utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), ";charset=utf-32", "\x00\x00\x00\xe9"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "http", nil, nil)
			text, err := tc.sent.NewEncoder().String(`[{"headers":{"é":"ü"},"body":"é"}]`)
			require.NoError(t, err)
			require.Equal(t, 200, r.status(request("POST /", text, "Content-Type: application/json"+tc.charset)))
			assert.Equal(t, []event.Event{event.NewText(tc.want, map[string]string{"é": "ü"})}, r.events())
		})
	}
}

func TestABlobIsOneEvent(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	for handler, headers := range map[string]map[string]string{
		blobHandler:      {"id": "a b;c"},
		morphlineHandler: {"id": "a b;c", "Content-Type": form},
	} {
		r := start(t, "http", props{"handler": handler, keyMaxBlobLength: "5"}, nil)
		assert.Equal(t, 200, r.status(request("POST /?id=a+b;c&id=2", "x=\x00\xff\n", "Content-Type: "+form)))
		assert.Equal(t, 413, r.status(request("POST /", "123456")), "a blob is never cut short")
		assert.Equal(t, 400, r.status(request("POST /?id=%zz", "")))
		assert.Equal(t, 200, r.status(request("POST /", "other")))
		assert.Equal(t, event.NewText("x=\x00\xff\n", headers), r.events()[0])
		assert.Len(t, r.events(), 2)
	}
}

func TestAMissingParameterIsNamed(t *testing.T) {
	r := start(t, "http", props{"handler": blobHandler, keyMandatory: "id, host"}, nil)
	status, says := r.ask(request("POST /?id=1", "a"))
	assert.Equal(t, 500, status)
	assert.Contains(t, says, "host")
	assert.Equal(t, 200, r.status(request("POST /?id=1&host=", "a")))
}

func TestASlowRequestTimesOut(t *testing.T) {
	r := start(t, "http", props{"request-timeout": "300ms"}, nil)
	assert.Equal(t, 408, r.status(strings.TrimSuffix(request("POST /", oneEvent), "]")))
}

func TestLargeRequestsShareABudgetAndLeaveSpaceForSmallOnes(t *testing.T) {
	r, err := build(t, "http", props{"handler": blobHandler})
	require.NoError(t, err)
	memory := &r.source.(*httpSource).memory
	memory.total = 8 << 20
	r.run()

	unfinished := &lease{budget: memory}
	require.NoError(t, unfinished.Take(7<<20))
	_, err = (&lease{budget: memory}).read(strings.NewReader(""), 1<<30)
	require.NoError(t, err, "a claimed length costs nothing")
	assert.ErrorIs(t, (&lease{budget: memory}).Take(smallRequest+1), errNoMemory)
	assert.ErrorIs(t, (&lease{budget: memory}).Take(8<<20), errTooLarge)
	assert.Equal(t, 200, r.status(request("POST /", "small")))

	r.await(func() bool { return memory.inUse() == 7<<20+firstRead })
	require.NoError(t, (&lease{budget: memory}).Take(smallRequest-firstRead))
	assert.Equal(t, 503, r.status(request("POST /", "small")))
	unfinished.release()
	assert.Equal(t, 200, r.status(request("POST /", strings.Repeat("x", 2<<20))))
}

func TestARequestThatCanNeverFitInMemoryIsNotToldToTryAgain(t *testing.T) {
	r, err := build(t, "http", nil)
	require.NoError(t, err)
	memory := &r.source.(*httpSource).memory
	memory.total = 8 << 20
	r.run()
	huge := request("POST /", "["+strings.Repeat(`{"body":"a"},`, 100_000)+"{}]")
	assert.Equal(t, 413, r.status(huge))

	require.NoError(t, (&lease{budget: memory}).Take(firstRead))
	r.await(func() bool { return memory.inUse() == firstRead })
	assert.Equal(t, 413, r.status(huge), "beside a small request")
}

func TestFieldsBesideABodyAreCountedAsLost(t *testing.T) {
	r := start(t, "http", nil, nil)
	assert.Equal(t, 200, r.status(request("POST /", `[{"header":{"k":"v"},"body":"a"}]`)))
	assert.Equal(t, 200, r.status(request("POST /", oneEvent)))
	assert.Equal(t, []component.Loss{{Reason: lossUnknownField, Bytes: int64(len(`{"k":"v"}`))}}, r.losses())
}

func TestHTTPTakesTheOldTLSSpellings(t *testing.T) {
	ca, keystore, truststore := stores(t)
	keys := props{
		"enableSSL": "true", "keystore": keystore, "keystorePassword": testcert.Password, "excludeProtocols": "SSLv3",
		"truststore": truststore, "SslContextFactory.needClientAuth": "true",
	}
	r := start(t, "http", keys, nil)
	post := func(ids ...testcert.Identity) error {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: ca.ClientConfig(ids...), DisableKeepAlives: true}}
		response, err := client.Post("https://"+r.addr, "application/json", strings.NewReader(oneEvent))
		if err == nil {
			err = response.Body.Close()
		}
		return err
	}
	assert.Error(t, post())
	assert.NoError(t, post(ca.Client("app")))
	assert.Len(t, r.events(), 1)

	keys["SslContextFactory.crlPath"] = "revoked.pem"
	_, err := build(t, "http", keys)
	assert.ErrorContains(t, err, "SslContextFactory.crlPath")
}

func TestAPanicFailsItsRequestAndIsReported(t *testing.T) {
	r := start(t, "http", nil, func(context.Context, []event.Event) error { panic("boom") })
	assert.Equal(t, 500, r.status(request("POST /", oneEvent)))
	assert.Equal(t, "boom", <-r.panics)
}

func TestStoppingAnswersTheRequestInFlight(t *testing.T) {
	t.Parallel()
	for _, want := range []int{200, 503} {
		full := newStall()
		r := start(t, "http", nil, full.put)
		conn := r.dial("tcp")
		r.send(conn, request("POST /", oneEvent))
		<-full.entered
		r.cancel()
		if want == 200 {
			close(full.release)
		}
		status, _ := r.response(conn)
		assert.Equal(t, want, status)
	}
}

func BenchmarkHTTP(b *testing.B) {
	for name, body := range map[string]string{
		"plain":   strings.Repeat("x", 200),
		"escaped": strings.Repeat(`{\"key\":\"some value\"}`, 10),
	} {
		b.Run(name, func(b *testing.B) {
			const events = 100
			r, err := build(b, "http", nil)
			require.NoError(b, err)
			r.discard = true
			conn := r.run().dial("tcp")
			one := `,{"headers":{"host":"web1","timestamp":"1709622489000"},"body":"` + body + `"}`
			text, responses := []byte(request("POST /", "["+strings.Repeat(one, events)[1:]+"]")), bufio.NewReader(conn)
			b.ReportAllocs()
			for b.Loop() {
				_, err := conn.Write(text)
				if status, _ := r.response(responses); err != nil || status != 200 {
					b.Fatal(err, status)
				}
			}
			b.ReportMetric(float64(b.N*events)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
