package sink

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
)

const (
	// maxResponseSize is how much of a response is read, so that its connection can be reused.
	maxResponseSize = 256 << 10
	// maxMessageSize is how much of it goes into an error.
	maxMessageSize = 512
	// maxRetryAfter keeps one wrong header from stopping a flow for days.
	maxRetryAfter = 10 * time.Minute
	// minSecretLength leaves the short parts of a URL unmasked, since they are ordinary words.
	minSecretLength = 8
)

// An httpResponse is what the sink needs of a response.
type httpResponse struct {
	status     int
	body       []byte
	retryAfter time.Duration
}

func readResponse(r *http.Response) httpResponse {
	response := httpResponse{status: r.StatusCode}
	if !isSuccess(r.StatusCode) {
		response.retryAfter = retryAfter(r.Header)
	}
	if r.ContentLength != 0 {
		response.body, _ = io.ReadAll(io.LimitReader(r.Body, maxResponseSize)) // the status counts even if the body fails
	}
	return response
}

// retryAfter returns 0 unless the header is valid, and names a time in the future.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The server's clock may differ from ours.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}

func (s *httpSink) responseError(r httpResponse) error {
	status := strings.TrimSpace(fmt.Sprintf("%d %s", r.status, http.StatusText(r.status)))
	text := s.origin + " responded " + status
	switch r.status / 100 {
	case 2:
		text += ", which a rollback key makes a failure"
	case 3:
		text += "; set " + keyEndpoint + " to the URL that it redirects to"
	}
	if r.retryAfter > 0 {
		text += fmt.Sprintf(", and asked for a pause of %s", r.retryAfter.Round(time.Second))
	}
	if message := oneLine(s.secrets.Replace(string(r.body))); message != "" {
		text += ": " + message
	}
	return component.WithNextStep(component.WithSummary(errors.New(text), "HTTP "+status), r.nextStep())
}

func (r httpResponse) nextStep() string {
	switch {
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		return "Check the sink's credentials, and what the server allows them."
	case r.status == http.StatusTooManyRequests, r.status >= http.StatusInternalServerError:
		return "Check the server's health and limits. The events wait in the channel."
	}
	return "Check " + keyEndpoint + " and the sink's other keys against what the server expects. The log has its response."
}

// oneLine makes a server's message short, and safe to show.
func oneLine(message string) string {
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > maxMessageSize {
		message = strings.ToValidUTF8(message[:maxMessageSize], "") + "..."
	}
	return console.Escape(message)
}

// secretsOf returns a replacer that masks the secret parts of endpoint, since many servers
// repeat the URL in an error.
func secretsOf(endpoint *url.URL) *strings.Replacer {
	parts := slices.Concat(strings.Split(endpoint.Path, "/"), strings.Split(endpoint.EscapedPath(), "/"))
	for parameter := range strings.SplitSeq(endpoint.RawQuery, "&") {
		value := parameter[strings.IndexByte(parameter, '=')+1:]
		unescaped, _ := url.QueryUnescape(value) // empty if it is malformed
		parts = append(parts, value, unescaped)
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < minSecretLength })
	password, _ := endpoint.User.Password()
	parts = append(parts, password, endpoint.RawQuery, strings.TrimRight(endpoint.EscapedPath(), "/"))

	slices.SortFunc(parts, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // the first match wins
	var pairs []string
	for _, part := range parts {
		if part != "" {
			pairs = append(pairs, part, "***")
		}
	}
	return strings.NewReplacer(pairs...)
}
