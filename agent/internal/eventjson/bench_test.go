package eventjson_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
)

func eachInput(b *testing.B, run func(*testing.B, event.Event, []byte)) {
	b.Helper()
	const line = `203.0.113.7 - - [14/Mar/2025:09:26:53 +0000] "GET /search?q=Köln&page=2 HTTP/1.1" 200 5120 "-" ` +
		`"Mozilla/5.0 (X11; Linux x86_64; rv:136.0) Gecko/20100101 Firefox/136.0"`
	for _, in := range []struct{ lines, headers int }{{1, 3}, {1, 30}, {6000, 3}} {
		e := event.Event{Body: []byte(strings.Repeat(line+"\n", in.lines))}
		for i := range in.headers {
			e.Headers.Set(fmt.Sprint("k8s.label.", i), fmt.Sprint(i*7919))
		}
		b.Run(fmt.Sprintf("%d lines, %d headers", in.lines, in.headers), func(b *testing.B) {
			text := eventjson.Append(nil, e)
			b.SetBytes(int64(len(text)))
			run(b, e, text)
		})
	}
}

func BenchmarkAppend(b *testing.B) {
	eachInput(b, func(b *testing.B, e event.Event, text []byte) {
		b.Helper()
		for b.Loop() {
			text = eventjson.Append(text[:0], e)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	eachInput(b, func(b *testing.B, _ event.Event, text []byte) {
		b.Helper()
		var d eventjson.Decoder
		for b.Loop() {
			if _, err := d.Decode(text); err != nil {
				b.Fatal(err)
			}
		}
	})
}
