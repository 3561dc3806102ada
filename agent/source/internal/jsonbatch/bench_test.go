package jsonbatch_test

import (
	"strings"
	"testing"

	"example.com/millrace/agent/source/internal/jsonbatch"
)

func BenchmarkDecode(b *testing.B) {
	const one = `{"headers":{"host":"web-01","level":"INFO"},"body":"203.0.113.9 - - [14/Mar/2025:09:26:53 +0000] ` +
		`\"GET /cart HTTP/1.1\" 200 5120 \"-\" \"Mozilla/5.0 (X11; Linux x86_64; rv:136.0) Gecko/20100101 Firefox/136.0\""}`
	text := "[" + strings.Repeat(one+",", 99) + one + "]"
	buf := make([]byte, len(text))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		copy(buf, text)
		if _, err := jsonbatch.Decode(buf, new(allowance(1<<30))); err != nil {
			b.Fatal(err)
		}
	}
}
