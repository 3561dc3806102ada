package sink

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/testserver"
)

func TestRoutingByKeyRepeatsNothingWhileAHostIsBusy(t *testing.T) {
	var events []event.Event
	for i := range 60 {
		events = append(events, event.NewText(strconv.Itoa(i), map[string]string{"user": strconv.Itoa(i % 12)}))
	}
	for _, typeName := range []string{"avro", "thrift"} {
		open := func() (*rig, []*testserver.Server) {
			a, b, c := testserver.New(t), testserver.New(t), testserver.New(t)
			return newRig(t, typeName).open("client.type=default_loadbalance", "host-selector=hash", "hash-header=user",
				"hosts=a b c", "hosts.a="+a.Addr(), "hosts.b="+b.Addr(), "hosts.c="+c.Addr()), []*testserver.Server{a, b, c}
		}
		r, want := open()
		require.NoError(t, r.writeBatch(t.Context(), events))

		r, got := open()
		got[0].InjectNext(1, testserver.Reject)
		got[1].InjectNext(3, testserver.Reject)
		for range 3 {
			requireFailure(t, r.writeBatch(t.Context(), events))
		}
		for from := 0; from < len(events); from += 7 { // as after the batch size has shrunk
			require.NoError(t, r.writeBatch(t.Context(), events[from:min(from+7, len(events))]))
		}
		for i := range want {
			require.NotEmpty(t, bodiesAt(want[i]))
			require.Equal(t, bodiesAt(want[i]), bodiesAt(got[i]))
		}
	}
}
