package fields

import (
	"errors"
	"fmt"
	"strings"
)

// maxLogfmtFields bounds the time to look for a repeated key, and the size of a record.
const maxLogfmtFields = 1000

const blanks = " \t\r\n"

// Logfmt returns the parser of key=value pairs. A key with no = has an empty value,
// and the last of a repeated key wins.
func Logfmt() *Parser { return &Parser{open: true, split: splitLogfmt} }

func splitLogfmt(r *Record, line string) error {
	hasPair := false
	for rest, count := strings.TrimLeft(line, blanks), 1; rest != ""; count++ {
		if count > maxLogfmtFields {
			return fmt.Errorf("the body has more than %d logfmt fields", maxLogfmtFields)
		}
		var key, value string
		key, rest = cutBefore(rest, blanks+`="`)
		if key == "" || strings.HasPrefix(rest, `"`) {
			return fmt.Errorf("the body is not logfmt: want key=value at byte %d", len(line)-len(rest)-len(key)+1)
		}
		var isPair bool
		rest, isPair = strings.CutPrefix(rest, "=")
		if strings.HasPrefix(rest, `"`) {
			content, after, isClosed := cutQuoted(rest)
			if !isClosed {
				return fmt.Errorf("the body is not logfmt: the quote at byte %d is not closed", len(line)-len(rest)+1)
			}
			value, rest = unescape(content), after
		} else {
			value, rest = cutBefore(rest, blanks)
		}
		r.set(key, Value{Text: value})
		hasPair, rest = hasPair || isPair, strings.TrimLeft(rest, blanks)
	}
	if !hasPair {
		return errors.New("the body is not logfmt: it has no key=value")
	}
	return nil
}

// cutBefore splits text before the first of chars, or at its end.
func cutBefore(text, chars string) (before, rest string) {
	if i := strings.IndexAny(text, chars); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}
