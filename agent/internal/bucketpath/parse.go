package bucketpath

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"

	"example.com/millrace/agent/internal/thishost"
)

type kind int

const (
	literal kind = iota
	date         // %Y, %m and so on
	millis       // %t
	header       // %{name}
	host         // %[name]
)

// A piece is an escape, or the text between two.
type piece struct {
	kind  kind
	text  string // a literal, or a header's name
	field field
	host  func() string
}

var escapes = regexp.MustCompile(`%(?:[\w%]|\{[\w.-]+\}|\[\w+\])`)

// parse returns literals, which may be empty, with one other piece between each
// two. It also returns the unknown escapes.
func parse(pattern string) (pieces []piece, unknownEscapes []string, err error) {
	var text strings.Builder
	from := 0
	for _, at := range escapes.FindAllStringIndex(pattern, -1) {
		text.WriteString(pattern[from:at[0]])
		from = at[1]
		escape := pattern[at[0]:at[1]]
		var p piece
		switch letter := escape[1]; letter {
		case '%':
			text.WriteByte('%')
			continue
		case 't':
			p = piece{kind: millis}
		case '{':
			p = piece{kind: header, text: escape[2 : len(escape)-1]}
		case '[':
			p = piece{kind: host, host: hostNames[strings.ToLower(escape)]}
			if p.host == nil {
				return nil, nil, fmt.Errorf("%s is not supported; use %%[localhost], %%[IP] or %%[FQDN]", escape)
			}
		default:
			p = piece{kind: date, field: fields[letter]}
			if p.field.append == nil {
				unknownEscapes = append(unknownEscapes, escape)
				continue
			}
		}
		pieces = append(pieces, piece{text: text.String()}, p)
		text.Reset()
	}
	return append(pieces, piece{text: text.String() + pattern[from:]}), unknownEscapes, nil
}

var hostNames = map[string]func() string{
	"%[localhost]": hostName,
	"%[ip]":        lookedUp(thishost.Address),
	"%[fqdn]":      lookedUp(thishost.FullName),
}

var hostName = sync.OnceValue(func() string {
	if name, err := os.Hostname(); err == nil && name != "" {
		return name
	}
	return "localhost"
})

func lookedUp(lookUp func(thishost.Resolver, string) (string, error)) func() string {
	return sync.OnceValue(func() string {
		value, _ := lookUp(net.DefaultResolver, hostName()) // the fallback value is better than failing every event
		return value
	})
}
