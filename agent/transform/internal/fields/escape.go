package fields

import (
	"strconv"
	"strings"

	"example.com/millrace/agent/internal/jsonscan"
)

// cutQuoted reads the string in double quotes at the start of text, in which a
// backslash escapes a quote. It leaves the escapes in content.
func cutQuoted(text string) (content, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		return "", text, false
	}
	for i := 1; i < len(text); i++ {
		i += jsonscan.PlainPrefix(text[i:], '"', false)
		switch {
		case i == len(text):
		case text[i] == '"':
			return text[1:i], text[i+1:], true
		case text[i] == '\\':
			i++
		}
	}
	return "", text, false
}

// unescape undoes the escapes of C and Go, which include those of nginx (\x22), Apache
// (\") and logfmt. A backslash that starts none of them is kept.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	b.Grow(len(text))
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			b.WriteString(text)
			return b.String()
		}
		b.WriteString(text[:i])
		r, isRune, rest, err := strconv.UnquoteChar(text[i:], '"')
		switch {
		case err != nil:
			b.WriteByte('\\')
			rest = text[i+1:]
		case isRune:
			b.WriteRune(r)
		default:
			b.WriteByte(byte(r))
		}
		text = rest
	}
}
