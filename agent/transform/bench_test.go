package transform_test

import (
	"testing"

	"example.com/millrace/event"
)

func BenchmarkTransform(b *testing.B) {
	const (
		jsonLine = `{"ts":1741944413000,"level":"INFO","msg":"Cache miss for key product:48213:details, loading from the primary database took 213 ms",` +
			`"user":{"id":48213,"plan":"basic"},"client":"203.0.113.9","tags":["shop","web"]}`
		accessLine = `203.0.113.9 - - [14/Mar/2025:09:26:53 +0000] "GET /api/v2/orders/482133 HTTP/1.1" 200 48213 "https://shop.example.com/cart" ` +
			`"Mozilla/5.0 (X11; Linux x86_64; rv:136.0) Gecko/20100101 Firefox/136.0"`
		nineFields = `^(?<remote>[^ ]*) (?<host>[^ ]*) (?<user>[^ ]*) \[(?<time>[^\]]*)\] "(?<request>[^"]*)" (?<code>[^ ]*) (?<size>[^ ]*) "(?<referer>[^"]*)" "(?<agent>[^"]*)"$`
	)
	for _, bc := range []struct {
		name, body string
		props      props
	}{
		{"JSONToHeader", jsonLine, props{"parse": "json", "keep": `fields.level != "DEBUG"`, "headers.plan": "fields.user.plan"}},
		{"JSONToJSON", jsonLine, props{"parse": "json", "fields.host": `"web-01"`, "remove": "user.plan", "output": "json"}},
		{"RegexToJSON", accessLine, props{"parse": "regex", "pattern": nineFields, "output": "json"}},
		{"CombinedToJSON", accessLine, props{"parse": "combined", "keep": "fields.status < 500", "output": "json"}},
		{"CombinedToCSV", accessLine, props{"parse": "combined", "output": "csv"}},
		{"LogfmtToJSON", `ts=2025-03-14T09:26:53Z level=info msg="cache miss for the product" took=213ms user=48213`, props{"parse": "logfmt", "output": "json"}},
		{"CSVToJSON", `1741944413,48213,"Smith, Ann",149.90,EUR`, props{"parse": "csv", "columns": "ts id name total unit", "output": "json"}},
	} {
		b.Run(bc.name, func(b *testing.B) {
			r, body, space := build(b, bc.props), []byte(bc.body), make(event.Headers, 0, 1)
			var e event.Event
			b.ReportAllocs()
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				e = event.Event{Headers: space, Body: body}
				if keep, err := r.Intercept(&e); !keep {
					b.Fatal(err)
				}
			}
		})
	}
}
