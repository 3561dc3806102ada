package httpsink

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
)

const (
	// maxResponseSize is how much of a response is read, so that its connection can be
	// reused. Each event adds maxItemSize, since a server may report on each and quote it.
	maxResponseSize = 256 << 10
	maxItemSize     = 4 << 10
	// maxMessageSize is how much of it goes into an error.
	maxMessageSize = 512
	// maxRetryAfter keeps one wrong header from stopping a flow for days.
	maxRetryAfter = 10 * time.Minute
)

// The next steps after an error response.
const (
	CheckCredentials = "Check the sink's credentials, and what the server allows them."
	CheckServer      = "Check the server's health and limits. The events wait in the channel."
	CheckSettings    = "Check " + KeyEndpoint + " and the sink's other keys against what the server expects. The log has its response."
)

// A Response is what a server said to one request.
type Response struct {
	Status          int
	Header, Trailer http.Header
	// Body is valid until [Format.Interpret] returns. BodyErr says why it is incomplete, if it is.
	Body    []byte
	BodyErr error
	// RetryAfter is the pause that an error response asks for.
	RetryAfter time.Duration
	// Events is the number of events in the request.
	Events int

	origin  string
	secrets *strings.Replacer
}

// read uses buffer for the body.
func (r *Response) read(from *http.Response, buffer *bytes.Buffer, limit int) {
	r.Status, r.Header = from.StatusCode, from.Header
	if !r.IsSuccess() {
		r.RetryAfter = retryAfter(from.Header)
	}
	if from.Body != http.NoBody {
		_, r.BodyErr = buffer.ReadFrom(io.LimitReader(from.Body, int64(limit)))
		if buffer.Len() == limit {
			r.BodyErr = fmt.Errorf("the response is longer than %d bytes", limit)
		}
	}
	r.Body, r.Trailer = buffer.Bytes(), from.Trailer
}

// IsSuccess reports whether the status is 2xx.
func (r *Response) IsSuccess() bool { return r.Status/100 == 2 }

// Result returns the usual meaning of the status.
func (r *Response) Result() Result {
	if r.IsSuccess() {
		return Result{Outcome: Accepted}
	}
	result := Result{Outcome: Failed, Err: r.StatusError(string(r.Body))}
	switch r.Status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity:
		result.Outcome = Refused // the body is all that differs between requests
	case http.StatusRequestEntityTooLarge:
		if r.RetryAfter == 0 { // otherwise the limit is temporary
			result.Outcome = TooLarge
		}
	}
	return result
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

// StatusError returns an error with the status and the server's message.
func (r *Response) StatusError(message string) error {
	status := strings.TrimSpace(fmt.Sprintf("%d %s", r.Status, http.StatusText(r.Status)))
	what := status
	if r.Status/100 == 3 {
		what += "; set " + KeyEndpoint + " to the URL that it redirects to"
	}
	return component.WithSummary(r.Error(what, message), "HTTP "+status)
}

// Error returns an error that says what the server responded, and quotes its message.
// what is also the summary, so it must be safe to show to anyone.
func (r *Response) Error(what, message string) error {
	text := r.origin + " responded " + what
	if r.RetryAfter > 0 {
		text += fmt.Sprintf(", and asked for a pause of %s", r.RetryAfter.Round(time.Second))
	}
	if quoted := r.Quote(message); quoted != "" {
		text += ": " + quoted
	}
	return component.WithNextStep(component.WithSummary(errors.New(text), what), NextStep(r.Status))
}

// Quote returns a server's message as one short line, without the sink's secrets.
func (r *Response) Quote(message string) string { return oneLine(r.secrets.Replace(message)) }

// NextStep says what an operator should do about an HTTP status.
func NextStep(status int) string {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return CheckCredentials
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return CheckServer
	}
	return CheckSettings
}

// oneLine makes a server's message short, and safe to show.
func oneLine(message string) string {
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > maxMessageSize {
		message = strings.ToValidUTF8(message[:maxMessageSize], "") + "..."
	}
	return console.Escape(message)
}
