package source

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
)

// converse sends text and an end, and returns all of the answer.
func (r *rig) converse(text string) string {
	r.tb.Helper()
	conn := r.dial("tcp")
	r.send(conn, text)
	require.NoError(r.tb, conn.(*net.TCPConn).CloseWrite())
	return r.rest(conn)
}

func (r *rig) rest(conn net.Conn) string {
	r.tb.Helper()
	answer, err := io.ReadAll(conn)
	require.NoError(r.tb, err)
	return string(answer)
}

func (r *rig) expect(conn net.Conn, want string) {
	r.tb.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(conn, got)
	require.NoError(r.tb, err)
	require.Equal(r.tb, want, string(got))
}

const tooLongAt4 = "FAILED: Event exceeds the maximum length (4 chars, including newline)\n"

func TestNetcatMakesAnEventOfEachLine(t *testing.T) {
	short := props{"max-line-length": "4"}
	for name, tc := range map[string]struct {
		props        props
		sent, answer string
		want         []string
	}{
		"empty lines count":       {nil, "a\n\nb\n", "OK\nOK\nOK\n", []string{"a", "", "b"}},
		"nothing":                 {nil, "", "", nil},
		"CRLF and a mark":         {short, "\uFEFFabc\r\nb\rc\r\n", "OK\nOK\n", []string{"abc", "b\rc"}},
		"no last LF":              {nil, "a\nb", "OK\nOK\n", []string{"a", "b"}},
		"not UTF-8":               {nil, "caf\xe9\n", "OK\n", []string{"caf\xe9"}},
		"no acks":                 {props{"ack-every-event": "false"}, "a\n", "", []string{"a"}},
		"characters, not bytes":   {short, "日本語\n", "OK\n", []string{"日本語"}},
		"one too many":            {short, "abc\nabcd\nx\n", "OK\n" + tooLongAt4, []string{"abc"}},
		"far too many":            {short, "a\n" + strings.Repeat("x", 1<<20), "OK\n" + tooLongAt4, []string{"a"}},
		"bytes of no character":   {short, strings.Repeat("\x80", 100), tooLongAt4, nil},
		"Latin-1":                 {props{"encoding": "ISO-8859-1"}, "caf\xe9\n", "OK\n", []string{"café"}},
		"an informal name":        {props{"encoding": "cp1252"}, "\x80\n", "OK\n", []string{"€"}},
		"UTF-16":                  {props{"encoding": "UTF-16"}, "\xff\xfe\x0a\x01\n\x00", "\xfe\xff\x00O\x00K\x00\n", []string{"Ċ"}},
		"UTF-16 that is not said": {nil, "\xff\xfea\x00\n\x00", string(failedLine(errUTF16)), nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "netcat", tc.props, nil)
			assert.Equal(t, tc.answer, r.converse(tc.sent))
			assert.Equal(t, tc.want, r.bodies())
		})
	}
}

func TestNetcatRefusesALongLineBeforeItEnds(t *testing.T) {
	r := start(t, "netcat", props{"max-line-length": "4"}, nil)
	conn := r.dial("tcp")
	r.send(conn, "abcd")
	assert.Equal(t, tooLongAt4, r.rest(conn))
	assert.EqualValues(t, 1, r.figure(readFailCounter))
	conn.Close()
}

func TestNetcatCountsARefusedLineAndAllAfterItAsLost(t *testing.T) {
	r := start(t, "netcat", props{"max-line-length": "4"}, nil)
	lost := "abcd\n" + strings.Repeat("x\n", 100_000)
	r.converse("a\r\nb\n" + lost)
	r.stop()
	assert.Equal(t, []component.Loss{{Reason: lossLineRefused, Bytes: int64(len(lost))}}, r.losses())
}

func TestNetcatWaitsForSpaceAndBatchesWhatCameMeanwhile(t *testing.T) {
	full := newStall()
	r := start(t, "netcat", nil, full.put)
	conn := r.dial("tcp")
	r.send(conn, "first\n")
	<-full.entered
	r.send(conn, strings.Repeat(strings.Repeat("x", 99)+"\n", 100))
	close(full.release)
	r.expect(conn, strings.Repeat(okLine, 101))
	// A stalled process may miss the brief read, and then needs a further batch.
	assert.LessOrEqual(t, len(r.batchSizes()), 3)
}

func TestNetcatAnswersAFailureEvenWithoutAcks(t *testing.T) {
	r := start(t, "netcat", props{"ack-every-event": "false"}, failWith(errors.New("disk\nfault")))
	assert.Equal(t, "FAILED: disk fault\nFAILED: disk fault\n", r.converse("a\nb\n"))
}

func TestNetcatKeepsTheLinesOfASenderThatHasLeft(t *testing.T) {
	full := newStall()
	r := start(t, "netcat", nil, full.put)
	conn := r.dial("tcp")
	r.send(conn, "first\n")
	<-full.entered
	r.send(conn, strings.Repeat("x\n", 5000)+"last")
	conn.Close()
	close(full.release)
	r.await(func() bool { return len(r.events()) == 5002 })
}

func TestStoppingNetcatAnswersWhatHasArrivedAndCloses(t *testing.T) {
	full := newStall()
	r := start(t, "netcat", nil, full.put)
	idle, conn := r.dial("tcp"), r.dial("tcp")
	r.send(conn, "in flight\n")
	<-full.entered
	r.send(conn, "in the socket\nunfinis")
	r.cancel()
	close(full.release)
	assert.Equal(t, "OK\nOK\nFAILED: the source is stopping\n", r.rest(conn))
	assert.Empty(t, r.rest(idle))
	assert.Equal(t, []string{"in flight", "in the socket"}, r.bodies())
	r.stop()
	assert.Equal(t, []component.Loss{{Reason: lossStopped, Bytes: int64(len("unfinis"))}}, r.losses())
	assert.Equal(t, nextStepAfterLoss[lossStopped], r.health.Losses()[0].NextStep)
}

func TestStoppingNetcatFailsTheLinesThatFindNoSpace(t *testing.T) {
	t.Parallel()
	full := newStall()
	r := start(t, "netcat", nil, full.put)
	conn := r.dial("tcp")
	r.send(conn, "a\nb\n")
	<-full.entered
	r.stop()
	assert.Equal(t, strings.Repeat("FAILED: the source is stopping\n", 2), r.rest(conn))
}

func TestNetcatReportsAPanic(t *testing.T) {
	r := start(t, "netcat", nil, func(context.Context, []event.Event) error { panic("boom") })
	conn := r.dial("tcp")
	r.send(conn, "a\n")
	r.expect(conn, "FAILED: the source failed\n")
	assert.Equal(t, "boom", <-r.panics)
}

func TestNetcatSpeaksTLS(t *testing.T) {
	ca, keystore, _ := stores(t)
	r := start(t, "netcat", props{"ssl": "true", "keystore": keystore, "keystore-password": testcert.Password}, nil)
	cfg := ca.ClientConfig()
	cfg.ServerName = "localhost"
	conn := tls.Client(r.dial("tcp"), cfg)
	// This makes the connection busy, so the brief read after it times out.
	for range 2 {
		r.send(conn, strings.Repeat("x", 511)+"\n")
		r.expect(conn, okLine)
	}
	r.stop()
	assert.Empty(t, r.rest(conn))
}

func TestAnIdleNetcatConnectionHoldsNoLargeBuffer(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r, err := build(t, "netcat", nil)
	require.NoError(t, err)
	r.discard = true
	r.run()
	const conns = 100
	before := heap()
	for range conns {
		conn := r.dial("tcp")
		r.send(conn, strings.Repeat(strings.Repeat("x", 199)+"\n", 100)+"unfinished")
		r.expect(conn, strings.Repeat(okLine, 100))
	}
	r.await(func() bool { return (heap()-before)/conns < 10<<10 })
}

func FuzzLineSplitter(f *testing.F) {
	f.Add([]byte("\uFEFFabc\r\n\nlast"), uint8(0), uint8(3), uint8(0))
	f.Add([]byte("日本語\r\nabcd\n"), uint8(1), uint8(3), uint8(0))
	f.Add([]byte("\xff\xfea\x00\n\x00\x3d\xd8"), uint8(2), uint8(9), uint8(1))
	f.Add([]byte("\xd6\xd0\n\x81"), uint8(0), uint8(9), uint8(2))
	f.Fuzz(func(t *testing.T, text []byte, step, limit, charset uint8) {
		encoding := []encoding.Encoding{nil, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), simplifiedchinese.GBK}[charset%3]
		cutInto := func(size int) (bodies []string, failed bool) {
			c := lineSplitter{maxChars: int(limit)}
			if encoding != nil {
				c.decoder = encoding.NewDecoder()
			}
			emit := func(events []event.Event) { bodies = append(bodies, bodiesOf(events)...) }
			for piece := range slices.Chunk(text, size) {
				if c.split(piece, false, emit) != nil {
					return bodies, true
				}
			}
			failed = c.split(nil, true, emit) != nil
			return bodies, failed
		}
		want, wantFailed := cutInto(len(text) + 1)
		got, failed := cutInto(int(step) + 1)
		require.Equal(t, want, got, "where the network cuts the text must not matter")
		require.Equal(t, wantFailed, failed)
	})
}

func BenchmarkNetcat(b *testing.B) {
	for name, lines := range map[string]int{"1 line": 1, "100 lines": 100} {
		b.Run(name, func(b *testing.B) {
			r, err := build(b, "netcat", nil)
			require.NoError(b, err)
			r.discard = true
			conn := r.run().dial("tcp")
			text, answers := []byte(strings.Repeat(strings.Repeat("x", 200)+"\n", lines)), make([]byte, lines*len(okLine))
			b.ReportAllocs()
			for b.Loop() {
				_, writeErr := conn.Write(text)
				if _, err := io.ReadFull(conn, answers); err != nil || writeErr != nil {
					b.Fatal(writeErr, err)
				}
			}
			b.ReportMetric(float64(b.N*lines)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
