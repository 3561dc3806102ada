package workload

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"example.com/millrace/event"
)

// A shop generates the logs of a web shop, the same in each run.
type shop struct {
	*rand.Rand
	now time.Time
}

// A Log makes the next event of one of a shop's logs.
type Log func(*shop) event.Event

// Events returns the first n events of the log.
func (kind Log) Events(n int) []event.Event {
	s := &shop{rand.New(rand.NewPCG(1, 2)), time.Date(2025, time.March, 14, 9, 26, 53, 0, time.UTC)}
	events := make([]event.Event, n)
	for i := range events {
		s.now = s.now.Add(time.Duration(s.IntN(40)) * time.Millisecond)
		events[i] = kind(s)
	}
	return events
}

func (s *shop) oneOf(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *shop) address() string {
	return fmt.Sprintf("%s.%d", s.oneOf("192.0.2", "198.51.100", "203.0.113", "10.4.17"), s.IntN(255))
}

func (s *shop) path() string {
	id := strconv.Itoa(s.IntN(1_000_000))
	return s.oneOf("/", "/health", "/cart", "/api/v2/orders/"+id, "/products/"+id+"?ref=newsletter&utm_source=mail",
		"/static/js/app."+id+".js", "/search?q=winter+boots&page=2", "/login?user=u"+id+"&token=f3a9"+id+"c07e&next=%2Fcart")
}

func (s *shop) level() string {
	return s.oneOf("DEBUG", "DEBUG", "INFO", "INFO", "INFO", "INFO", "INFO", "INFO", "WARN", "ERROR")
}

func (s *shop) message() string {
	n := s.IntN(100_000)
	return s.oneOf(
		fmt.Sprintf("Order %d accepted for customer%d@example.com with 3 items, total 149.90 EUR, to be shipped from Köln", n, n%977),
		fmt.Sprintf("Cache miss for key product:%d:details, loading from the primary database took %d ms", n, n%300),
		fmt.Sprintf("Completed 200 OK in %d ms for %s requested by %s", n%900, s.path(), s.address()),
		fmt.Sprintf("Charging card 4111-1111-1111-%04d through the payment gateway, attempt 1 of 3", n%10_000),
		fmt.Sprintf("Request to inventory at %s:8443 failed: java.net.SocketTimeoutException: Read timed out after %d ms", s.address(), n%5000),
		fmt.Sprintf("Session %016x renewed; the pool has %d active and %d idle connections", s.Uint64(), n%50, n%7))
}

func (s *shop) event(format string, args ...any) event.Event {
	return event.Event{Body: fmt.Appendf(nil, format, args...), Headers: event.Headers{
		{Key: "origin", Value: s.oneOf("web-01", "web-02", "web-03")},
		{Key: "region", Value: s.oneOf("eu", "eu", "us", "ap")},
		{Key: "x-trace-id", Value: fmt.Sprintf("%016x", s.Uint64())},
	}}
}

// AccessLog is in the combined format of Apache and nginx.
func AccessLog(s *shop) event.Event {
	return s.event(`%s - - [%s] "%s %s HTTP/1.1" %s %d "%s" "%s"`,
		s.address(), s.now.Format("02/Jan/2006:15:04:05 -0700"), s.oneOf("GET", "GET", "GET", "POST"), s.path(),
		s.oneOf("200", "200", "200", "200", "304", "302", "404", "503"), s.IntN(90_000), s.oneOf("-", "https://shop.example.com"+s.path()),
		s.oneOf("Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/133.0.0.0 Safari/537.36",
			"Mozilla/5.0 (X11; Linux x86_64; rv:136.0) Gecko/20100101 Firefox/136.0", "curl/8.5.0"))
}

// AppLog is in a common Log4j layout.
func AppLog(s *shop) event.Event {
	return s.event("%s %-5s [http-nio-8080-exec-%d] com.example.shop.%s - %s", s.now.Format("2006-01-02 15:04:05,000"),
		s.level(), s.IntN(20), s.oneOf("order.OrderService", "web.RequestFilter", "pay.Gateway"), s.message())
}

// JSONLog has a JSON object in each body.
func JSONLog(s *shop) event.Event {
	return s.event(`{"ts":%d,"level":%q,"msg":%q,"user":{"id":%d,"plan":"basic"},"client":%q,"tags":["shop","web"]}`,
		s.now.UnixMilli(), s.level(), s.message(), s.IntN(100_000), s.address())
}

// TenColumns are the Parquet columns of [TenFields].
const TenColumns = "time:timestamp level:string client:string user:long trace:string item:int status:int millis:double cached:boolean msg:string"

// TenFields has a flat JSON object in each body.
func TenFields(s *shop) event.Event {
	return s.event(`{"time":%q,"level":%q,"client":%q,"user":%d,"trace":"%016x","item":%d,"status":200,"millis":%.2f,"cached":%t,"msg":%q}`,
		s.now.Format("2006-01-02T15:04:05.000Z07:00"), s.level(), s.address(), s.IntN(100_000), s.Uint64(), s.IntN(5000),
		s.Float64()*100, s.IntN(4) == 0, s.message())
}

// Syslog3164 has syslog messages in the format of RFC 3164.
func Syslog3164(s *shop) event.Event {
	return s.event("<134>%s web-01 shop[4242]: %s", s.now.Format(time.Stamp), s.message())
}

// Syslog5424 has syslog messages in the format of RFC 5424.
func Syslog5424(s *shop) event.Event {
	return s.event("<134>1 %s web-01 shop 4242 - - %s", s.now.Format("2006-01-02T15:04:05.000Z07:00"), s.message())
}

// AvroLog has bodies in Avro's binary encoding, and their schema in a header.
func AvroLog(s *shop) event.Event {
	const schema = `{"type":"record","name":"Line","fields":[{"name":"text","type":"string"}]}`
	line := AppLog(s).Body
	return event.New(append(binary.AppendVarint(nil, int64(len(line))), line...), map[string]string{"flume.avro.schema.literal": schema})
}

// BodiesOf fills each body with exactly size bytes of [AppLog].
func BodiesOf(size int) Log {
	return func(s *shop) event.Event {
		e := AppLog(s)
		for len(e.Body) < size {
			e.Body = append(append(e.Body, '\n'), AppLog(s).Body...)
		}
		e.Body = e.Body[:size]
		return e
	}
}

// WithHeaders is [AppLog] with count headers in each event.
func WithHeaders(count int) Log {
	return func(s *shop) event.Event {
		e := AppLog(s)
		for n := len(e.Headers); n < count; n++ {
			e.Headers.Set(fmt.Sprint("k8s.label.", n), strconv.Itoa(s.IntN(100_000)))
		}
		return e
	}
}
