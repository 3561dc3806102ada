package syslog

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"example.com/millrace/event"
)

const (
	statusHeader = "flume.syslog.status"

	// standardHeaders is Facility, Severity, priority, version, timestamp and host.
	standardHeaders = 6
	// typicalValueBytes estimates the size of those headers' values, to presize a buffer.
	typicalValueBytes = 32
)

// A Parser makes events of messages. It is safe for concurrent use.
type Parser struct {
	// Multiport selects the rules of Flume's multiport_syslogtcp, which differ
	// from those of its syslogtcp and syslogudp.
	Multiport bool
	Keep      Keep
	// Zone applies to a time that has no zone of its own.
	Zone *time.Location
	// Format, if set, is tried before the RFCs' formats. Multiport has none.
	Format *Format
	// Charset is nil for UTF-8. Only Multiport has one, a superset of ASCII.
	// Bodies stay in it.
	Charset encoding.Encoding
}

// Flagged counts the events that were given a status.
type Flagged struct{ Invalid, Incomplete int }

// Append appends an event for each message, all of which arrived at now. The
// events share a few allocations, and keep no reference to the messages.
func (p *Parser) Append(events []event.Event, messages []Message, now time.Time) ([]event.Event, Flagged) {
	var size, headers int
	for i := range messages {
		size += len(messages[i].Text)
		headers += standardHeaders + len(messages[i].Origin)
	}
	b := batch{Parser: p, now: now, bodies: make([]byte, 0, size), headers: make(event.Headers, 0, headers)}
	b.values.Grow(len(messages) * typicalValueBytes)
	// An RFC 3164 time has no year. As in Flume, it may be up to a month ahead, or six
	// for the multiport source.
	b.latest = now.AddDate(0, 1, 0)
	if p.Multiport {
		b.latest = now.AddDate(0, 6, 0)
	}
	if p.Charset != nil {
		b.decoder = p.Charset.NewDecoder()
	}
	for i := range messages {
		events = append(events, b.event(&messages[i]))
	}
	return events, b.flagged
}

// A batch holds the buffers that the events of one Append call share.
type batch struct {
	*Parser
	now, latest time.Time
	flagged     Flagged

	bodies  []byte
	headers event.Headers
	values  strings.Builder

	// Consecutive messages mostly have the same time and host.
	lastStamp           timestampFields
	lastMilli, lastHost string

	decoder *encoding.Decoder // nil for UTF-8
	decoded []byte
}

func (b *batch) event(m *Message) event.Event {
	firstByte, firstHeader := len(b.bodies), len(b.headers)
	var valid bool
	if b.Multiport {
		valid = b.addMultiport(m)
	} else {
		valid = b.addClassic(m)
	}
	if len(b.bodies) == firstByte {
		b.bodies = append(b.bodies, m.Text...)
	}
	switch {
	case !valid:
		b.flagged.Invalid++
		b.add(statusHeader, "Invalid")
	case m.Part != Whole:
		b.flagged.Incomplete++
		b.add(statusHeader, "Incomplete")
	}
	for _, h := range m.Origin {
		if own := b.headers[firstHeader:]; slices.ContainsFunc(own, func(o event.Header) bool { return o.Key == h.Key }) {
			own.Set(h.Key, h.Value)
		} else {
			b.add(h.Key, h.Value)
		}
	}
	return event.Event{Headers: slices.Clip(b.headers[firstHeader:]), Body: slices.Clip(b.bodies[firstByte:])}
}

// addClassic adds the headers of m, and its body unless the whole message is the body.
func (b *batch) addClassic(m *Message) (valid bool) {
	priority := priorityOf(m.Text, maxPriorityDigits)
	if priority == nil || m.Part == Rest {
		b.addLevels(0)
		return false
	}
	b.addLevels(number(priority))

	var f fields
	var timestamp string
	switch {
	case b.Format != nil && b.Format.read(m.Text, &f):
		if t, ok := b.Format.time(f.time, b.Zone); ok {
			timestamp = b.decimal(t.UnixMilli())
		}
	case f.readClassic(m.Text[len(priority)+len("<>"):]):
		f.priority = priority
		if f.stamp.kind == isoTimestamp || f.stamp.month > 0 {
			timestamp = b.timestamp(&f.stamp)
			if timestamp == "" {
				return false
			}
		}
	default:
		return true
	}
	b.addIfSet("priority", b.value(f.priority))
	b.addIfSet("version", b.value(f.version))
	b.addIfSet("timestamp", timestamp)
	if string(f.host) != "-" {
		b.addIfSet("host", b.host(f.host))
	}
	if b.Keep&keepAll == 0 {
		b.bodies = b.Keep.appendBody(b.bodies, &f)
	}
	return true
}

// addMultiport is like addClassic, for multiport_syslogtcp.
func (b *batch) addMultiport(m *Message) (valid bool) {
	f := fields{priority: priorityOf(m.Text, maxMultiportDigits)}
	if f.priority == nil || m.Part == Rest || !f.readMultiport(m.Text[len(f.priority)+len("<>"):]) {
		return false
	}
	timestamp := b.timestamp(&f.stamp)
	if _, ok := b.decode(m.Text); !ok || timestamp == "" {
		return false
	}
	b.addLevels(number(f.priority))
	b.add("Priority", b.value(f.priority))
	b.addIfSet("Version", b.value(f.version))
	b.add("timestamp", timestamp)
	host, _ := b.decode(f.host) // it is part of what was checked above
	b.add("host", b.host(host))
	if b.Keep&keepAll == 0 && len(f.body) > 0 {
		b.bodies = b.Keep.appendBody(b.bodies, &f)
	}
	return true
}

// decode returns text in UTF-8, valid until the next call, and whether all of it
// is in the charset.
func (b *batch) decode(text []byte) ([]byte, bool) {
	if b.decoder == nil {
		return text, utf8.Valid(text)
	}
	b.decoded = slices.Grow(b.decoded[:0], len(text)*utf8.UTFMax)
	b.decoder.Reset()
	n, _, err := b.decoder.Transform(b.decoded[:cap(b.decoded)], text, true)
	return b.decoded[:n], err == nil && !bytes.Contains(b.decoded[:n], []byte(string(utf8.RuneError)))
}

func (b *batch) add(key, value string) {
	b.headers = append(b.headers, event.Header{Key: key, Value: value})
}

func (b *batch) addIfSet(key, value string) {
	if value != "" {
		b.add(key, value)
	}
}

func (b *batch) addLevels(priority int) {
	b.add("Facility", strconv.Itoa(priority/8))
	b.add("Severity", strconv.Itoa(priority%8))
}

// timestamp returns "" for an impossible time.
func (b *batch) timestamp(s *timestampFields) string {
	if b.lastMilli == "" || *s != b.lastStamp {
		t, exists := b.now, true
		if s.kind != nilTimestamp {
			t, exists = s.resolve(b.Zone, b.latest)
		}
		if !exists {
			return ""
		}
		b.lastStamp, b.lastMilli = *s, b.decimal(t.UnixMilli())
	}
	return b.lastMilli
}

func (b *batch) host(name []byte) string {
	if string(name) != b.lastHost {
		b.lastHost = b.value(name)
	}
	return b.lastHost
}

func (b *batch) decimal(n int64) string {
	var buf [20]byte
	return b.value(strconv.AppendInt(buf[:0], n, 10))
}

// value copies text into the batch's shared string.
func (b *batch) value(text []byte) string {
	start := b.values.Len()
	b.values.Write(text)
	return b.values.String()[start:]
}
