package jsonscan_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/jsonscan"
)

func TestPlainPrefixEndsAtTheFirstSpecialByte(t *testing.T) {
	for quote, asciiOnly := range map[byte]bool{'"': true, '\'': false} {
		isSpecial := func(c byte) bool { return c < ' ' || c == quote || c == '\\' || asciiOnly && c > '~' }
		for pair := range 1 << 16 {
			for at := range 10 {
				text := bytes.Repeat([]byte("a"), 11)
				text[at], text[at+1] = byte(pair), byte(pair>>8)
				want := slices.IndexFunc(append(text, 0), isSpecial)
				if got := jsonscan.PlainPrefix(text, quote, asciiOnly); got != want {
					t.Fatalf("%q: got %d, want %d", text, got, want)
				}
			}
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	s := jsonscan.Strict(bytes.Repeat([]byte("["), 1<<20))
	s.Skip()
	require.ErrorContains(t, s.Err(), "byte 10001")
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, text := range []string{
		`{"a":[1,-2.5e3,true,null],"b":{}}`, `"more than 8 bytes \" \\ \/ \b\f\n\r\t \u00e9 日本 \ud83d\ude00 \ud83d \ude00"`,
	} {
		f.Add(text)
		for i := range text {
			f.Add(text[:i] + text[i+1:])
			f.Add(text[:i] + "\x1f" + text[i:])
			f.Add(text[:i] + "," + text[i:])
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		accepts := func(s jsonscan.Scanner) bool {
			s.Skip()
			return len(s.Rest()) == 0 && s.Err() == nil
		}
		inArray := "[" + text + "]"
		require.Equal(t, json.Valid([]byte(inArray)), accepts(jsonscan.Strict([]byte(inArray))))
		if !utf8.ValidString(text) {
			return
		}
		require.True(t, accepts(jsonscan.Lenient([]byte(text))) || !json.Valid([]byte(text)))

		var want string
		if strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &want) == nil {
			s := jsonscan.Lenient([]byte(text))
			require.Equal(t, want, string(s.String("a string")))
		}
	})
}
