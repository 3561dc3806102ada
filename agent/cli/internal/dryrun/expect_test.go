package dryrun

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func FuzzAResultMatchesItsOwnJSON(f *testing.F) {
	f.Add("key", "value", []byte("body"))
	f.Add("\xff", "\"\n", []byte("\xfe\x00"))
	f.Fuzz(func(t *testing.T, key, value string, body []byte) {
		r := Result{Out: event.Event{Headers: event.Headers{{Key: key, Value: value}}, Body: body}}
		want, err := ParseExpectations(r.AppendJSON(nil))
		require.NoError(t, err)
		require.Empty(t, want[0].Differences(&r))
		r.Out.Body = append([]byte("x"), body...)
		require.NotEmpty(t, want[0].Differences(&r))
	})
}
