package syslog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/simplifiedchinese"
)

// show marks a Start with a final … and a Rest with a leading one.
func show(messages []Message) (shown []string) {
	for _, m := range messages {
		text := string(m.Text)
		shown = append(shown, map[Part]string{Whole: text, Start: text + "…", Rest: "…" + text}[m.Part])
	}
	return shown
}

// frame gives f the stream step bytes at a time.
func frame(f Framer, stream string, step int) (messages []Message) {
	var text []byte
	for final := false; !final; {
		n := min(step, len(stream))
		text, stream, final = append(text, stream[:n]...), stream[n:], n == 0
		text = f.Split(text, final, func(m Message) { messages = append(messages, m) })
	}
	return messages
}

var streams = map[string][]string{
	"<1>a\n\n<2>b\r\n\r\n<3>c":            {"<1>a", "<2>b", "<3>c"},
	"<1>a\x00<2>b\n\x00<3>c\x00\n":        {"<1>a", "<2>b", "<3>c"},
	"7 <1>a\x00b\x004 <2>c\x00":           {"<1>a\x00b", "<2>c"},
	"6 <1>a\nb4 <2>c":                     {"<1>a\nb", "<2>c"},
	"5 <1>a\n4 <2>b\n4 <3>c<4>d\n":        {"<1>a", "<2>b", "<3>c", "<4>d"},
	"4 <1>a3 bad4 <2>b":                   {"<1>a", "bad", "<2>b"},
	"42 apples\n3 <b>\n0 <1>\n<1>a\n":     {"42 apples", "3 <b>", "0 <1>", "<1>a"},
	"<\n<1>a\n":                           {"<", "<1>a"},
	"<1>4567890\r\n<1>45678901\n":         {"<1>4567890", "<1>4567890…", "…1"},
	"<1>45678904 <2>abc\n<3>d\n":          {"<1>4567890…", "…4 <2>abc", "<3>d"},
	"23 <1>4567890123456789012\n4 <2>b":   {"<1>4567890…", "…1234567890", "…12", "<2>b"},
	"<1>日本語\n":                            {"<1>日本…", "…語"},
	"9 <1>a":                              {"<1>a…"},
	"99999999 <191>a\n":                   {"<191>a\n…"},
	"99999999999999999999 <1>a\n<2>b\r\n": {"9999999999…", "…9999999999", "… <1>a", "<2>b"},
}

func TestMessagesAreFoundHoweverTheStreamArrives(t *testing.T) {
	for stream, want := range streams {
		for step := 1; step <= len(stream); step++ {
			require.Equal(t, want, show(frame(Framer{Limit: 10}, stream, step)), "%q by %d", stream, step)
		}
	}
}

func TestPiecesEndBetweenTheCharactersOfTheCharset(t *testing.T) {
	const han = "\xd6\xd0"
	got := frame(Framer{Limit: 10, Charset: simplifiedchinese.GBK}, "<1>"+strings.Repeat(han, 4), 1)
	assert.Equal(t, []string{"<1>" + han + han + han + "…", "…" + han}, show(got))
}

func TestADatagramIsOneMessage(t *testing.T) {
	for datagram, want := range map[string][]string{
		"<1>a\nb\r\n":   {"<1>a\nb"},
		"<1>a\x00b\x00": {"<1>a\x00b"},
		"4 <1>a":        {"<1>a"},
		"4 <1>a\n":      {"<1>a"},
		"9 <1>a":        {"9 <1>a"},
		"<1>456789012":  {"<1>4567890…", "…12"},
		"\n":            nil,
	} {
		assert.Equal(t, want, show(AppendDatagram(nil, []byte(datagram), 10, nil)), "%q", datagram)
	}
}

func FuzzFramer(f *testing.F) {
	for stream := range streams {
		f.Add(stream, uint8(0), uint8(0))
	}
	// Only digits, spaces and line endings can be framing.
	content := func(text string) string {
		return strings.NewReplacer(strings.Split("0,,1,,2,,3,,4,,5,,6,,7,,8,,9,, ,,\r,,\n,,\x00,", ",")...).Replace(text)
	}
	f.Fuzz(func(t *testing.T, stream string, step, extra uint8) {
		framer := Framer{Limit: MinLimit + int(extra)}
		atOnce := frame(framer, stream, len(stream))
		require.Equal(t, show(atOnce), show(frame(framer, stream, int(step)+1)))
		for _, messages := range [][]Message{atOnce, AppendDatagram(nil, []byte(stream), framer.Limit, nil)} {
			var kept []byte
			for _, m := range messages {
				require.LessOrEqual(t, len(m.Text), framer.Limit)
				kept = append(kept, m.Text...)
			}
			require.Equal(t, content(stream), content(string(kept)))
		}
	})
}
