package sink

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/event"
)

// A documentWriter makes a document of each event. One goroutine may use it at a time.
type documentWriter struct {
	layout    documentLayout
	needsTime bool // in a body that is the document

	spans []jsonscan.Span
	// timeText is lastMillis as a JSON string, which many events in a row share.
	timeText   []byte
	lastMillis int64
}

// timeField finds a document's time.
var (
	timeField jsonscan.Paths
	timeSlot  = timeField.Add("@timestamp")
)

// append appends one line of JSON. now is the time of an event that has none.
func (w *documentWriter) append(dst []byte, e *event.Event, now time.Time) []byte {
	switch w.layout {
	case logstashLayout:
		return w.appendLogstash(dst, e)
	case dynamicLayout:
		return w.appendDynamic(dst, e)
	default:
	}
	object, isObject := w.object(view(e.Body))
	if isObject && (!w.needsTime || w.spans[timeSlot] != jsonscan.Span{}) {
		return appendJSON(dst, object)
	}
	millis, ok := millisOf(e)
	if !ok {
		millis = now.UnixMilli()
	}
	dst = w.appendTime(append(dst, `{"@timestamp":`...), millis)
	if isObject {
		if strings.TrimSpace(object[1:]) == "}" {
			return append(dst, '}')
		}
		brace := len(dst)
		dst = appendJSON(dst, object)
		dst[brace] = ','
		return dst
	}
	dst = eventjson.AppendString(append(dst, `,"message":`...), e.Body)
	if len(e.Headers) > 0 {
		dst = append(dst, `,"headers":{`...)
		for _, h := range e.Headers {
			dst = append(eventjson.AppendString(appendName(dst, h.Key), h.Value), ',')
		}
		dst = closeObject(dst)
	}
	return append(dst, '}')
}

// object returns the JSON object that text is, if it is one, and finds its time field.
func (w *documentWriter) object(text string) (object string, ok bool) {
	object = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if !strings.HasPrefix(object, "{") {
		return "", false
	}
	var err error
	w.spans, err = timeField.Find(w.spans, object)
	return object, err == nil
}

func millisOf(e *event.Event) (millis int64, ok bool) {
	text, ok := e.Headers.Get("timestamp")
	if !ok {
		return 0, false
	}
	millis, err := strconv.ParseInt(text, 10, 64)
	return millis, err == nil
}

func (w *documentWriter) appendTime(dst []byte, millis int64) []byte {
	if millis != w.lastMillis || w.timeText == nil {
		w.timeText, w.lastMillis = time.UnixMilli(millis).UTC().AppendFormat(w.timeText[:0], `"2006-01-02T15:04:05.000Z"`), millis
	}
	return append(dst, w.timeText...)
}

func appendName(dst []byte, name string) []byte {
	return append(eventjson.AppendString(dst, name), ':')
}

// closeObject follows members that each end with a comma.
func closeObject(dst []byte) []byte { return append(bytes.TrimSuffix(dst, []byte(",")), '}') }
