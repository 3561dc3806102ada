package sink

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func TestLoggerLines(t *testing.T) {
	for name, tc := range map[string]struct {
		setting string
		event   event.Event
		want    string
	}{
		"short": {
			"", event.NewText("hi", map[string]string{"a": "1", "b": "2"}),
			"Event: { headers:{a=1, b=2} body: 68 69                                           hi }",
		},
		"empty": {"", event.Event{}, "Event: { headers:{} body: }"},
		"cut": {
			"", event.NewText("0123456789abcdefgh", nil),
			"Event: { headers:{} body: 30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66 0123456789abcdef }",
		},
		"more bytes": {
			"maxBytesToLog=17", event.NewText("0123456789abcdefgh", nil),
			"Event: { headers:{} body: 30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66 67 0123456789abcdefg }",
		},
		"no bytes": {"maxBytesToLog=0", event.NewText("private", nil), "Event: { headers:{} body: }"},
		"control characters": {
			"", event.NewText("\x1b\n\x7f\xff", map[string]string{"k\n": "\x1b[2J\xff"}),
			`Event: { headers:{k\n=\x1b[2J\xff} body: 1B 0A 7F FF                                     .... }`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "logger").open(tc.setting)
			require.NoError(t, r.writeBatch(t.Context(), []event.Event{tc.event}))
			require.Contains(t, r.log.String(), " level=INFO msg="+strconv.Quote(tc.want)+" sink=k1\n")
		})
	}
}

func TestLoggerLogsEveryEventHoweverAlike(t *testing.T) {
	r := newRig(t, "logger").open()
	require.NoError(t, r.write(slices.Repeat([]string{"same"}, 100)...))
	require.Equal(t, 100, strings.Count(r.log.String(), "same }"))
}

func TestLoggerFailsWhenTheLogDoes(t *testing.T) {
	r := newRig(t, "logger").open()
	r.log.err = io.ErrClosedPipe
	require.ErrorIs(t, r.write("a"), io.ErrClosedPipe)
}
