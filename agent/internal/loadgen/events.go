package loadgen

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"example.com/millrace/event"
)

const (
	// corpusSize is many times deflate's window, so that a compressor never
	// sees a body twice.
	corpusSize = 256 << 10
	// maxDistinct bounds the events made for tiny bodies.
	maxDistinct = 16 << 10
)

// Events returns a whole number of batches, the same in every run. Their bodies
// are cut from one corpus, so memory does not grow with Batch times Size.
func (l Load) Events() []event.Event {
	random := rand.New(rand.NewPCG(1, 1))
	appendText := appendLetter
	if l.Text {
		appendText = appendLogLine
	}
	var corpus []byte
	for len(corpus) < corpusSize+l.Size {
		corpus = appendText(corpus, random)
	}

	distinct := min(corpusSize/max(l.Size, 1), maxDistinct)
	events := make([]event.Event, (distinct/l.Batch+1)*l.Batch)
	headers, offset := l.headers(), 0
	for i := range events {
		events[i] = event.Event{Headers: headers, Body: corpus[offset : offset+l.Size]}
		offset = (offset + l.Size) % corpusSize
	}
	return events
}

func (l Load) headers() event.Headers {
	headers := event.Headers{
		{Key: "timestamp", Value: "1700000000000"}, {Key: "host", Value: "web-01"}, {Key: "app", Value: "bench"},
	}
	for i := len(headers); i < l.Headers; i++ {
		headers = append(headers, event.Header{Key: "key" + strconv.Itoa(i), Value: "value" + strconv.Itoa(i)})
	}
	return headers[:l.Headers]
}

func appendLetter(text []byte, random *rand.Rand) []byte {
	return append(text, byte('a'+random.IntN(26)))
}

func appendLogLine(text []byte, random *rand.Rand) []byte {
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	at := time.UnixMilli(1700000000000 + int64(len(text))).UTC()
	return fmt.Appendf(text, "%s %s [%s] %s /api/v1/%s/%d status=%s bytes=%d took=%dms client=10.%d.%d.%d trace=%016x %s ",
		at.Format("2006-01-02T15:04:05.000Z"), pick("INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"),
		pick("gateway", "checkout", "search", "billing"), pick("GET", "GET", "POST", "PUT", "DELETE"),
		pick("orders", "users", "carts", "items", "invoices"), random.IntN(1e6), pick("200", "200", "200", "201", "404", "503"),
		random.IntN(1e5), random.IntN(900), random.IntN(4), random.IntN(256), random.IntN(256), random.Uint64(),
		pick("request completed", "served from cache", "upstream was slow to answer", "token refreshed"))
}
