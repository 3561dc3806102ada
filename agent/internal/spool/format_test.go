package spool

import (
	"bytes"
	"strings"
	"testing"

	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

func containerOf(t *testing.T, records ...string) string {
	t.Helper()
	var file bytes.Buffer
	encoder, err := ocf.NewEncoder(`"string"`, &file, ocf.WithBlockLength(2))
	require.NoError(t, err)
	for _, record := range records {
		require.NoError(t, encoder.Encode(record))
	}
	require.NoError(t, encoder.Close())
	return file.String()
}

func TestEachFormatGivesTheSameEventsAcrossRestarts(t *testing.T) {
	const size = 100
	for name, tc := range map[string]struct {
		format  Format
		content string
		want    []string
	}{
		"line endings":     {Lines{MaxSize: size}, "a\r\n\nb\rc", []string{"a", "", "b\rc"}},
		"length limit":     {Lines{MaxSize: size, MaxLength: 2}, "é€\r\na😀bcd\n", []string{"é€", "a😀", "bc", "d"}},
		"size limit":       {Lines{MaxSize: 4}, "ab€cd\n", []string{"ab", "€c", "d"}},
		"UTF-8 mark":       {Lines{MaxSize: size, Policy: Fail}, "\ufeffa\n\ufffd\n", []string{"a", "\ufffd"}},
		"UTF-16 mark":      {Lines{MaxSize: size}, "\xfe\xff\x00a\x00\r\x00\n\x01\n", []string{"a", "Ċ"}},
		"stateful charset": {Lines{MaxSize: size, MaxLength: 1, Input: japanese.ISO2022JP}, "\x1b$BF|K\\\x1b(B\na", []string{"日", "本", "a"}},
		"bad GBK, ignored": {Lines{MaxSize: size, Input: simplifiedchinese.GBK, Policy: Ignore}, "\xd6\xd0\xff\nb", []string{"中", "b"}},
		"bad GBK, failed":  {Lines{MaxSize: size, Input: simplifiedchinese.GBK, Policy: Fail}, "\xd6\xd0\n\xff\nb", []string{"中"}},
		"output charset":   {Lines{MaxSize: size, Output: charmap.ISO8859_1}, "é\né€", []string{"\xe9", "\xe9?"}},
		"empty text":       {Lines{MaxSize: size}, "", []string{""}},
		"blob":             {Blobs{MaxSize: size}, "a\r\nb", []string{"a\r\nb"}},
		"large blob":       {Blobs{MaxSize: 2}, "abcde", []string{"ab", "cd", "e"}},
		"Avro":             {Avro{}, containerOf(t, "a", "b", "c", "d", "e"), []string{"\x02a", "\x02b", "\x02c", "\x02d", "\x02e"}},
		"empty Avro":       {Avro{}, containerOf(t), nil},
	} {
		t.Run(name, func(t *testing.T) {
			whole, stopped := newRig(t), newRig(t)
			whole.Format, stopped.Format, whole.BatchSize = tc.format, tc.format, 100
			whole.write("a", tc.content)
			stopped.write("a", tc.content)
			got, _ := whole.drain()
			assert.Equal(t, tc.want, got)
			assert.Equal(t, tc.want, stopped.drainWithRestarts())
			for i, e := range stopped.events {
				assert.Equal(t, whole.events[i].Headers, e.Headers)
			}
		})
	}
}

func TestABadByteIsReportedOnceAndReadingResumesAtItsLine(t *testing.T) {
	r := newRig(t)
	r.Format, r.BatchSize = Lines{MaxSize: 100, Policy: Fail}, 100
	r.write("bad.log", "1\n2\xff\n3\n")
	r.expect(Backlog{Failed: 1}, "1")
	r.expect(Backlog{Failed: 1})
	assert.Regexp(t, `bad\.log[^\n]*0xff at offset 3`, r.log.String())
	assert.Equal(t, []component.Loss{{Reason: lossMalformed, Bytes: 5}}, r.losses())
	assert.Equal(t, []string{failedFiles.Kind}, r.conditions())

	r.close()
	r.Format = Lines{MaxSize: 100, Policy: Ignore}
	r.expect(Backlog{}, "2", "3")
	assert.Empty(t, r.conditions())
}

func TestABadAvroFileIsSkippedUntilItIsRepaired(t *testing.T) {
	r := newRig(t)
	r.Format = Avro{Literal: true}
	whole := containerOf(t, "a", "b", "c")
	r.write("text", "not Avro")
	r.write("cut", whole[:len(whole)-1])
	r.write("good", containerOf(t, "z"))
	r.expect(Backlog{Failed: 2}, "\x02a", "\x02b", "\x02z")
	r.write("cut", whole)
	r.expect(Backlog{Failed: 1}, "\x02c")
	assert.Equal(t, event.Headers{{Key: "flume.avro.schema.literal", Value: `"string"`}}, r.events[0].Headers)
}

func TestLargeLinesEndABatchEarlyAndEventsShareNoMemory(t *testing.T) {
	r, puts := newRig(t), 0
	r.Format, r.BatchSize, r.NameHeader = Lines{MaxSize: lines.MaxSize}, 100, "name"
	r.onPut = func() error { puts++; return nil }
	large := strings.Repeat("x", 3*batchBytes)
	r.write("a", "1\n"+large+"\n2\n3\n")
	r.drain()
	require.Equal(t, 2, puts)
	for i, want := range []string{"1", large, "2", "3"} {
		e := r.events[i]
		require.Equal(t, event.NewText(want, map[string]string{"name": "a"}), e)
		e.Headers.Set("name", "changed")
		e.Headers.Set("more", "added")
		_ = append(e.Body, '!')
	}
}

func TestAFileWithOnlyCarriageReturnsIsWarnedOf(t *testing.T) {
	r := newRig(t)
	r.write("windows", "1\r\n")
	r.write("mac", "2\r3\r")
	r.expect(Backlog{}, "1", "2\r3\r")
	assert.Regexp(t, `^[^\n]*carriage return[^\n]*mac"?\n$`, r.log.String())
}
