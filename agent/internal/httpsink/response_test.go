package httpsink

import (
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/console"
)

func FuzzResponse(f *testing.F) {
	f.Add("120", "bad\r\nrequest\xff")
	f.Add("Sun Nov  6 08:49:37 9994", strings.Repeat("\u202e", maxMessageSize))
	f.Fuzz(func(t *testing.T, header, message string) {
		pause := retryAfter(http.Header{"Retry-After": {header}})
		require.True(t, pause >= 0 && pause <= maxRetryAfter, pause)
		line := oneLine(message)
		require.True(t, utf8.ValidString(line) && !strings.ContainsFunc(line, console.IsControl), line)
		require.LessOrEqual(t, len(line), 5*maxMessageSize)
	})
}
