package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/millrace/agent/internal/smallfile"
)

const (
	jaasSection = "KafkaClient"
	maxJAASFile = 1 << 20
)

// A loginModule is one entry of a JAAS configuration.
type loginModule struct {
	class   string
	options map[string]string // by lower-case name
}

func (m loginModule) is(class string) bool {
	return strings.EqualFold(m.class[strings.LastIndexByte(m.class, '.')+1:], class)
}

func (m loginModule) isTrue(option string) bool { return strings.EqualFold(m.options[option], "true") }

// parseJAASLine parses login modules that have no enclosing section, as in sasl.jaas.config.
func parseJAASLine(text string) ([]loginModule, error) {
	p := newJAASParser(text)
	modules := p.modules()
	p.expect(jaasEnd, "a login module")
	return modules, p.err
}

// readJAASFile returns the modules for Kafka's clients. As in Java, ${name} in a
// value stands for a -D property.
func readJAASFile(path string, defines map[string]string) ([]loginModule, error) {
	text, err := smallfile.Read(path, maxJAASFile+1)
	if err != nil {
		return nil, err
	}
	if len(text) > maxJAASFile {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, maxJAASFile)
	}
	modules, err := parseJAASFile(string(smallfile.Text(text)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, m := range modules {
		for name, value := range m.options {
			m.options[name] = jaasProperty.ReplaceAllStringFunc(value, func(reference string) string {
				if defined, ok := defines[reference[len("${"):len(reference)-len("}")]]; ok {
					return defined
				}
				return reference
			})
		}
	}
	return modules, nil
}

func parseJAASFile(text string) ([]loginModule, error) {
	var found []loginModule
	p := newJAASParser(text)
	for p.kind != jaasEnd {
		name := p.expect(jaasText, "a section name")
		p.expect('{', "{")
		modules := p.modules()
		p.expect('}', "}")
		p.accept(';')
		if strings.EqualFold(name, jaasSection) {
			if found != nil {
				return nil, errors.New("there are two " + jaasSection + " sections")
			}
			found = modules
		}
	}
	if p.err == nil && found == nil {
		return nil, errors.New("there is no " + jaasSection + " section with a login module")
	}
	return found, p.err
}

// Token kinds. The kind of a punctuation token is the character itself.
const (
	jaasEnd  = 0
	jaasText = 'a'
)

var (
	jaasSpace    = regexp.MustCompile(`^(?:[\s\p{Z}]+|/\*(?s:.*?)\*/|(?://|#)[^\r\n]*)*`)
	jaasToken    = regexp.MustCompile(`^(?:[{};=]|"(?:[^"\\\r\n]|\\.)*"|'(?:[^'\\\r\n]|\\.)*'|[\pL\pN_$.*-]+)`)
	jaasEscape   = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)
	jaasProperty = regexp.MustCompile(`\$\{[^}]*\}`)
	lineBreak    = regexp.MustCompile(`\r\n?|\n`)
)

// A jaasParser skips to the end of its text after the first error. Errors never quote the
// text, since any part of it may be a password.
type jaasParser struct {
	text  string
	at    int // where the current token starts
	end   int
	kind  byte
	value string
	err   error
}

func newJAASParser(text string) *jaasParser {
	p := &jaasParser{text: text}
	p.advance()
	return p
}

func (p *jaasParser) advance() {
	p.at = p.end + len(jaasSpace.FindString(p.text[p.end:]))
	token := jaasToken.FindString(p.text[p.at:])
	p.end = p.at + len(token)
	switch {
	case p.at == len(p.text):
		p.kind = jaasEnd
	case token == "":
		p.fail(`a word, or a value between two straight quotes (")`)
	case token[0] == '"' || token[0] == '\'':
		p.kind, p.value = jaasText, jaasEscape.ReplaceAllStringFunc(token[1:len(token)-1], unescape)
	case strings.ContainsAny(token, "{};="):
		p.kind = token[0]
	default:
		p.kind, p.value = jaasText, token
	}
}

// unescape resolves a backslash as Java's StreamTokenizer does.
func unescape(escape string) string {
	if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}

func (p *jaasParser) fail(want string) {
	if p.err == nil {
		lines := lineBreak.Split(p.text[:p.at], -1)
		p.err = fmt.Errorf("line %d, column %d of the JAAS text: expected %s", len(lines), len(lines[len(lines)-1])+1, want)
	}
	p.kind, p.end = jaasEnd, len(p.text)
}

func (p *jaasParser) accept(kind byte) bool {
	if p.kind != kind {
		return false
	}
	p.advance()
	return true
}

func (p *jaasParser) expect(kind byte, want string) string {
	value := p.value
	if !p.accept(kind) {
		p.fail(want)
	}
	return value
}

func (p *jaasParser) modules() (modules []loginModule) {
	for p.kind == jaasText {
		m := loginModule{class: p.expect(jaasText, "a class"), options: map[string]string{}}
		if p.kind != jaasText || !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(p.value)) {
			p.fail("required, requisite, sufficient or optional")
		}
		p.advance()
		for p.kind == jaasText {
			name := p.expect(jaasText, "an option")
			p.expect('=', "=")
			m.options[strings.ToLower(name)] = p.expect(jaasText, "a value")
		}
		modules = append(modules, m)
		if !p.accept(';') {
			break
		}
	}
	return modules
}
