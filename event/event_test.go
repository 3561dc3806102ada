package event_test

import (
	"fmt"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func TestNewCopiesTheMapAndKeepsTheBody(t *testing.T) {
	body, headers := []byte("abc"), map[string]string{"b": "2", "a": "1"}
	e := event.New(body, headers)
	headers["a"], body[0] = "changed", 'X'

	require.Equal(t, event.Headers{{Key: "a", Value: "1"}, {Key: "b", Value: "2"}}, e.Headers)
	require.Equal(t, "Xbc", string(e.Body))
	require.Equal(t, 7, e.Size())
}

func TestZeroEventIsUsable(t *testing.T) {
	var e event.Event
	_, ok := e.Headers.Get("k")
	require.False(t, ok)
	require.Equal(t, map[string]string{}, e.Headers.Map())
	require.Equal(t, e, e.Clone())

	e.Headers.Delete("k")
	e.Headers.Set("k", "v")
	require.Equal(t, event.Headers{{Key: "k", Value: "v"}}, e.Headers)
}

func TestLastOfARepeatedKeyWins(t *testing.T) {
	h := event.Headers{{Key: "k", Value: "first"}, {Key: "K", Value: "other"}, {Key: "k", Value: "last"}}
	value, _ := h.Get("k")
	require.Equal(t, "last", value)

	h.Set("k", "set")
	require.Equal(t, map[string]string{"k": "set", "K": "other"}, h.Map())

	h.Delete("k")
	require.Equal(t, event.Headers{{Key: "K", Value: "other"}}, h)
}

func TestCloneSharesNoMemory(t *testing.T) {
	e := event.NewText("body", map[string]string{"key": "value"})
	clone := e.Clone()

	require.Equal(t, e, clone)
	require.NotSame(t, &e.Body[0], &clone.Body[0])
	require.NotSame(t, unsafe.StringData(e.Headers[0].Key), unsafe.StringData(clone.Headers[0].Key))
	require.NotSame(t, unsafe.StringData(e.Headers[0].Value), unsafe.StringData(clone.Headers[0].Value))
}

func ExampleHeaders_Set() {
	e := event.NewText("disk almost full", map[string]string{"host": "web-1"})
	e.Headers.Set("level", "warn")
	fmt.Println(e.Headers.Map())
	// Output: map[host:web-1 level:warn]
}
