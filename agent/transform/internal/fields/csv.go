package fields

import (
	"errors"
	"fmt"
	"strings"

	"example.com/millrace/internal/plural"
)

var (
	errUnclosedQuote = errors.New("has no closing quote")
	errAfterQuote    = errors.New("has text after its closing quote")
)

// A Dialect is a kind of delimited text. encoding/csv is not used because it allows
// only the quote ", only a delimiter of one character, and no reading without a buffer.
type Dialect struct {
	Delimiter string
	// Quote is one character, which is doubled inside a quoted value, or "" if values
	// are never quoted.
	Quote string
}

// CSV returns the parser of rows that have exactly the given columns.
func CSV(d Dialect, columns []string) *Parser {
	return &Parser{names: columns, split: func(r *Record, row string) error {
		count := 0
		for more := true; more; count++ {
			var text string
			var err error
			text, row, more, err = d.cut(row)
			if err != nil {
				return fmt.Errorf("the body is not CSV: column %d %w", count+1, err)
			}
			if count < len(columns) {
				r.add(columns[count], Value{Text: text})
			}
		}
		if count != len(columns) {
			return fmt.Errorf("the body has %s when split at %q, but the columns setting lists %d", plural.Count(count, "column"), d.Delimiter, len(columns))
		}
		return nil
	}}
}

// cut reads one value. As in spreadsheets, a quote has no meaning inside a value that
// does not start with one, and spaces around a quoted value are ignored.
func (d Dialect) cut(row string) (value, rest string, more bool, err error) {
	quoted, isQuoted := strings.CutPrefix(d.skipSpaces(row), d.Quote)
	if !isQuoted || d.Quote == "" {
		value, rest, more = strings.Cut(row, d.Delimiter)
		return value, rest, more, nil
	}
	rest = quoted
	for doubled := true; doubled; {
		var isClosed bool
		_, rest, isClosed = strings.Cut(rest, d.Quote)
		if !isClosed {
			return "", "", false, errUnclosedQuote
		}
		rest, doubled = strings.CutPrefix(rest, d.Quote)
	}
	value = quoted[:len(quoted)-len(rest)-len(d.Quote)]
	if strings.Contains(value, d.Quote) {
		value = strings.ReplaceAll(value, d.Quote+d.Quote, d.Quote)
	}
	rest, more = strings.CutPrefix(d.skipSpaces(rest), d.Delimiter)
	if !more && rest != "" {
		return "", "", false, errAfterQuote
	}
	return value, rest, more, nil
}

func (d Dialect) skipSpaces(text string) string {
	if d.Delimiter[0] == ' ' {
		return text
	}
	return strings.TrimLeft(text, " ")
}

// appendRow writes null as an empty value, and an object or an array as JSON.
func (d Dialect) appendRow(dst []byte, row []field) ([]byte, error) {
	for i, f := range row {
		if i > 0 {
			dst = append(dst, d.Delimiter...)
		}
		switch text := f.value.String(); {
		case !d.needsQuotes(text):
			dst = append(dst, text...)
		case d.Quote == "":
			return dst, fmt.Errorf("output column %d has the delimiter or a line end in it, and quote is none", i+1)
		default:
			dst = append(dst, d.Quote...)
			dst = append(dst, strings.ReplaceAll(text, d.Quote, d.Quote+d.Quote)...)
			dst = append(dst, d.Quote...)
		}
	}
	return dst, nil
}

func (d Dialect) needsQuotes(text string) bool {
	if strings.Contains(text, d.Delimiter) || strings.Contains(text, "\n") || strings.Contains(text, "\r") ||
		d.Quote != "" && strings.Contains(text, d.Quote) {
		return true
	}
	// Before the delimiter ||, a value that ends in | would seem to end early.
	tail := text[max(len(text)-len(d.Delimiter)+1, 0):]
	return tail != "" && strings.Index(tail+d.Delimiter, d.Delimiter) < len(tail)
}
