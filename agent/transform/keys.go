package transform

import (
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	"example.com/millrace/agent/transform/internal/fields"
	"example.com/millrace/config"
)

// A format is a value of the keys parse and output.
type format string

const (
	noFormat       format = "none"
	jsonFormat     format = "json"
	logfmtFormat   format = "logfmt"
	csvFormat      format = "csv"
	regexFormat    format = "regex"
	combinedFormat format = "combined"
)

type errorAction string

const (
	deadLetter errorAction = "dead_letter"
	keepEvent  errorAction = "keep"
	dropEvent  errorAction = "drop"
)

// settings are the values of the keys.
type settings struct {
	inputFormat, outputFormat  format
	regex                      *fields.Parser
	keepSource, bodySource     string
	fieldSources               config.Properties
	headerSources              config.Properties
	remove                     []string
	columns, outputColumns     []string
	delimiter, outputDelimiter string
	quote                      string
	onError                    errorAction
	maxBodyBytes               int
}

func (s *settings) Keys() []config.Key {
	const validDelimiter = "one or more characters, tab or space"
	s.delimiter, s.quote = ",", `"`
	return []config.Key{
		config.Enum(&s.inputFormat, "parse", "Format from which the body is read into `fields`.",
			config.Choice(noFormat), config.Choice(jsonFormat), config.Choice(logfmtFormat), config.Choice(csvFormat),
			config.Choice(regexFormat), config.Choice(combinedFormat)).Default(noFormat),
		config.Func(&s.regex, "pattern", "For `regex`: each named group is a field.", "a Java regular expression", fields.Regex).Verbatim(),
		config.List(&s.columns, "columns", "For `csv`: the name of each column, in order."),
		config.Func(&s.delimiter, "delimiter", "For `csv`: what separates columns. The default is a comma.", validDelimiter, parseDelimiter).Verbatim(),
		config.Func(&s.quote, "quote", "For `csv`: what encloses a value that holds the delimiter. The default is `\"`.",
			"one character, or none", parseQuote).Word(),
		config.String(&s.keepSource, "keep", "A condition. The event is dropped unless it is true.").Verbatim(),
		config.Prefix(&s.headerSources, "headers.", "An expression for the header `<name>`. Null sets no header."),
		config.Prefix(&s.fieldSources, "fields.", "An expression for the field `<name>`."),
		config.List(&s.remove, "remove", "Fields to leave out of the output."),
		config.Enum(&s.outputFormat, "output", "Format in which the fields become the body. With neither this nor `body`, the body is untouched.",
			config.Choice(jsonFormat), config.Choice(csvFormat)),
		config.List(&s.outputColumns, "outputColumns", "For `output = csv`: the fields to write, in order. The default is all of them."),
		config.Func(&s.outputDelimiter, "outputDelimiter", "For `output = csv`: what separates columns in the output. The default is `delimiter`.", validDelimiter, parseDelimiter).Verbatim(),
		config.String(&s.bodySource, "body", "An expression for the new body, instead of `output`.").Verbatim(),
		config.Enum(&s.onError, "onError", "What happens to an event whose body does not parse, or on which an expression fails. `keep` passes it on unchanged.",
			config.Choice(deadLetter), config.Choice(keepEvent), config.Choice(dropEvent)).Default(deadLetter),
		config.Size(&s.maxBodyBytes, "maxBodyBytes", "A larger body is not read, and counts as an error.").Default(4 << 20).Min(1).Max(256 << 20),
	}
}

// parseDelimiter takes names and quotes too, since white space is hard to see in a file.
func parseDelimiter(text string) (string, error) {
	if strings.HasPrefix(text, "# ") {
		return "", errors.New("the value looks like a comment; put comments on lines of their own")
	}
	text = cmp.Or(config.TrimComment(text), text)
	if last := len(text) - 1; last > 1 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		text = text[1:last]
	}
	switch strings.ToLower(text) {
	case "tab", `\t`:
		return "\t", nil
	case "space":
		return " ", nil
	}
	if strings.ContainsAny(text, "\r\n") {
		return "", errors.New("a line end cannot be a delimiter")
	}
	return text, nil
}

func parseQuote(text string) (string, error) {
	if strings.EqualFold(text, "none") {
		return "", nil
	}
	if utf8.RuneCountInString(text) != 1 {
		return "", errors.New("too long")
	}
	return text, nil
}
