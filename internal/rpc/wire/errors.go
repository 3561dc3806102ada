package wire

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

// ErrMalformed marks bytes that break the protocol.
var ErrMalformed = errors.New("malformed message")

// Malformedf returns an error that wraps [ErrMalformed].
func Malformedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// A LimitError reports a message that is larger than its reader allows.
type LimitError struct {
	// What is the unit that was counted, as in "events in a call".
	What  string
	Limit int
	// Temporary means that the same message may be within the limit another time.
	Temporary bool
}

// AsLimit returns the [LimitError] in err's chain, or nil.
func AsLimit(err error) *LimitError {
	if err == nil {
		return nil // errors.As would allocate, on the path of every call
	}
	var limit *LimitError
	errors.As(err, &limit)
	return limit
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("over the limit of %d %s", e.Limit, e.What)
}

// HeadersInAnEvent is the What of the limit that even a small event can exceed.
const HeadersInAnEvent = "headers in an event"

var headerLimitText = regexp.MustCompile(`over the limit of (\d+) ` + HeadersInAnEvent)

// HeaderLimitIn returns the limit on headers that a server has named in err.
// A [Notice] says only that some event never fits, and the text says which.
func HeaderLimitIn(err error) (limit int, found bool) {
	match := headerLimitText.FindStringSubmatch(err.Error())
	if match == nil {
		return 0, false
	}
	limit, err = strconv.Atoi(match[1])
	return limit, err == nil
}

func errTooManyBytes(limit int) error {
	return &LimitError{What: "bytes in a message", Limit: limit}
}

// Quote makes a peer's text safe to show: escaped, and cut to a length that
// suits a log line.
func Quote[T string | []byte](text T) string {
	const most = 200
	if len(text) > most {
		return fmt.Sprintf("%q...", text[:most])
	}
	return fmt.Sprintf("%q", text)
}
