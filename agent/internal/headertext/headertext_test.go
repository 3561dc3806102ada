package headertext

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func TestNoHeadersAreEmptyBraces(t *testing.T) {
	require.Equal(t, "x{}", string(Append([]byte("x"), nil)))
}

func TestOrderIsKeptAndTheLastOfAKeyWins(t *testing.T) {
	for _, count := range []int{1, fewHeaders - 1, fewHeaders, 4096} {
		headers := event.Headers{{Key: "k1", Value: "replaced"}}
		var want []string
		for i := count; i > 0; i-- {
			headers = append(headers, event.Header{Key: fmt.Sprint("k", i), Value: "v"})
			want = append(want, fmt.Sprint("k", i, "=v"))
		}
		require.Equal(t, "{"+strings.Join(want, ", ")+"}", string(Append(nil, headers)))
	}
}
