package fields

import (
	"errors"
	"strings"
)

// Combined returns the parser of the access logs of nginx and Apache:
//
//	client ident user [time] "method path protocol" status bytes "referer" "agent"
//
// The common format, which ends at bytes, works too. Whatever follows agent, as the
// forwarded address does in nginx's sample configuration, is the field extra.
func Combined() *Parser {
	return &Parser{typed: true, split: splitCombined, optional: "extra", names: []string{
		"client", "user", "time", "method", "path", "protocol", "status", "bytes", "referer", "agent",
	}}
}

func notCombined(want string) error {
	return errors.New("the body is not in the combined log format: want " + want)
}

func splitCombined(r *Record, line string) error {
	client, rest, _ := strings.Cut(strings.Trim(line, blanks), " ")
	ident, rest, _ := strings.Cut(rest, " ") // which no server has filled in for decades
	// A client chooses its user name, which may hold spaces and brackets, but no bare quote.
	end := strings.Index(rest, `] "`)
	start := strings.LastIndex(rest[:max(end, 0)], " [")
	if start < 0 {
		return notCombined(`client - user [time] "request"`)
	}
	user := rest[:start]
	if ident != "-" && strings.Contains(user, " ") { // a virtual host or a list of addresses has moved the fields
		return notCombined("only client, ident and user before the time")
	}
	if user == `""` { // Apache's empty name
		user = ""
	}
	r.add("client", logged(client))
	r.add("user", logged(user))
	r.add("time", logged(rest[start+len(" ["):end]))

	request, rest, ok := cutQuoted(rest[end+len("] "):])
	if !ok {
		return notCombined("a quote after the request")
	}
	method, path, protocol := splitRequest(request)
	r.add("method", logged(method))
	r.add("path", logged(path))
	r.add("protocol", logged(protocol))

	for _, name := range [...]string{"status", "bytes"} {
		var word string
		word, rest, _ = strings.Cut(strings.TrimLeft(rest, " "), " ")
		number, ok := loggedNumber(word)
		if !ok {
			return notCombined("a number for " + name)
		}
		r.add(name, number)
	}
	for _, name := range [...]string{"referer", "agent"} {
		text := "-"
		if rest != "" {
			text, rest, ok = cutQuoted(strings.TrimLeft(rest, " "))
		}
		if !ok {
			return notCombined("the " + name + " in quotes")
		}
		r.add(name, logged(text))
	}

	extra := strings.TrimLeft(rest, " ")
	if text, after, ok := cutQuoted(extra); ok && after == "" {
		extra = text
	}
	if extra != "" && extra != "-" {
		r.add("extra", logged(extra))
	}
	return nil
}

// splitRequest returns "-" for a part that is missing. Servers log whatever a client
// sends, and a line that is not HTTP becomes the path.
func splitRequest(request string) (method, path, protocol string) {
	method, path, ok := strings.Cut(request, " ")
	if !ok || method == "" || strings.ContainsFunc(method, func(c rune) bool { return (c < 'A' || c > 'Z') && c != '-' && c != '_' }) {
		return "-", request, "-"
	}
	if i := strings.LastIndexByte(path, ' '); i >= 0 && strings.HasPrefix(path[i+1:], "HTTP/") {
		return method, path[:i], path[i+1:]
	}
	return method, path, "-"
}

func logged(text string) Value {
	if text == "-" {
		return Null
	}
	return Value{Text: unescape(text)}
}

func loggedNumber(word string) (Value, bool) {
	if word == "-" {
		return Null, true
	}
	if word == "" || strings.ContainsFunc(word, func(c rune) bool { return c < '0' || c > '9' }) {
		return Null, false
	}
	for len(word) > 1 && word[0] == '0' { // nginx logs the status 000, which is not JSON
		word = word[1:]
	}
	return Value{Text: word, IsJSON: true}, true
}
