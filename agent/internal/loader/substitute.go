package loader

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	"example.com/millrace/agent/internal/javatime"
)

// The limits of substitution, without which each line could double a value.
const (
	maxDepth    = 64
	maxExpanded = 16 << 20 // total bytes of substituted text
)

// A value is text after substitution.
type value struct {
	text string
	// secrets are the parts of text that came from outside the file.
	secrets secrets
}

// A substituter resolves the ${...} in a document's values, each at most once.
type substituter struct {
	doc     *document
	defines map[string]string
	report  *report
	now     time.Time

	done     map[*setting]value
	open     map[*setting]bool // being resolved, so a reference to one is a cycle
	depth    int
	expanded int
}

func newSubstituter(doc *document, defines map[string]string, r *report) *substituter {
	return &substituter{
		doc: doc, defines: defines, report: r, now: time.Now(),
		done: map[*setting]value{}, open: map[*setting]bool{},
	}
}

// resolve returns the value of s, and reports what is wrong with it.
func (u *substituter) resolve(s *setting) value {
	if v, ok := u.done[s]; ok {
		return v
	}
	for _, warning := range s.warnings {
		u.report.warn(s, "%s", warning)
	}
	if s.unescapedUnicode {
		u.report.noteDifference(s.key, differsInEncoding)
	}
	u.open[s] = true
	x, _ := u.expand(s, s.raw)
	delete(u.open, s)
	for _, reference := range x.unresolved {
		u.report.warn(s, "%s has no value, so it is kept as literal text", shorten(reference))
	}
	u.done[s] = x.value()
	return u.done[s]
}

// An expansion is a value under construction.
type expansion struct {
	text, secrets []byte
	unresolved    []string
}

func (x *expansion) add(v value) {
	x.text = append(x.text, v.text...)
	x.secrets = append(x.secrets, v.secrets...)
}

func (x *expansion) value() value { return value{string(x.text), secrets(x.secrets)} }

// expand reads text up to the first of stops that is outside any reference.
func (u *substituter) expand(s *setting, text string, stops ...string) (x expansion, rest string) {
	for text != "" {
		for _, stop := range stops {
			if strings.HasPrefix(text, stop) {
				return x, text
			}
		}
		switch {
		case strings.HasPrefix(text, "$${"):
			x.text, text = append(x.text, "${"...), text[len("$${"):]
		case strings.HasPrefix(text, "${"):
			text = u.reference(s, text, &x)
		default:
			x.text, text = append(x.text, text[0]), text[1:]
		}
	}
	return x, ""
}

// reference adds to x the value of the ${...} at the start of text.
func (u *substituter) reference(s *setting, text string, x *expansion) (rest string) {
	if u.depth == maxDepth {
		u.report.fail(s, "references are nested more than %d deep", maxDepth)
		return ""
	}
	u.depth++
	defer func() { u.depth-- }()

	name, rest := u.expand(s, text[len("${"):], ":-", "}")
	var fallback expansion
	rest, hasFallback := strings.CutPrefix(rest, ":-")
	if hasFallback {
		fallback, rest = u.expand(s, rest, "}")
	}
	rest, closed := strings.CutPrefix(rest, "}")
	written := text[:len(text)-len(rest)]
	if !closed {
		x.add(value{text: written})
		x.unresolved = append(x.unresolved, "a ${ without a closing }")
		return rest
	}

	v, found, err := u.lookup(name.value())
	_, unreadable := errors.AsType[unreadableError](err)
	switch {
	case found:
		if other := u.doc.byKey[string(name.text)]; other != nil && !u.open[other] {
			u.report.noteDifference(s.key, differsInOrder)
		}
	case hasFallback && !unreadable:
		v = fallback.value()
		x.unresolved = append(x.unresolved, fallback.unresolved...)
	case err != nil:
		u.report.fail(s, "%s: %s", shorten(written), secrets(name.secrets).mask(err.Error()))
	case filterReference.MatchString("${" + string(name.text) + "}"):
		v = value{"${" + string(name.text) + "}", secrets(name.secrets)} // loader.value resolves it later
	default:
		v = value{text: written}
		x.unresolved = append(x.unresolved, written)
	}
	if u.charge(s, v) {
		x.add(v)
	}
	return rest
}

// charge counts v against maxExpanded, and reports whether the total is still within that limit.
func (u *substituter) charge(s *setting, v value) bool {
	if u.expanded > maxExpanded {
		return false
	}
	u.expanded += len(v.text) + len(v.secrets)
	if u.expanded > maxExpanded {
		u.report.fail(s, "the references expand to more than %d MiB in total", maxExpanded>>20)
	}
	return u.expanded <= maxExpanded
}

func (u *substituter) lookup(named value) (v value, found bool, err error) {
	name, reference := named.text, ""
	if named.secrets == "" {
		reference = "${" + name + "}"
	}
	prefix, rest, _ := strings.Cut(name, ":")
	switch strings.ToLower(prefix) + name[len(prefix):len(name)-len(rest)] {
	case "env:":
		text, found := os.LookupEnv(rest)
		return secret(text, reference), found, nil
	case "sys:":
		if text, found := u.defines[rest]; found {
			return secret(text, reference), true, nil
		}
		text := systemProperty(rest)
		return value{text: text}, text != "", nil
	case "file:":
		text, err := readSecretFile(strings.TrimSpace(rest))
		return secret(text, reference), err == nil, err
	case "date:":
		formatter, err := javatime.NewFormatter(rest)
		if err != nil {
			return value{}, false, err
		}
		return value{text: formatter.Format(u.now)}, true, nil
	}
	s := u.doc.byKey[name]
	if s != nil && !u.open[s] {
		return u.resolve(s), true, nil
	}
	if strings.HasSuffix(u.defines["propertiesImplementation"], ".EnvVarResolverProperties") {
		if text, found := os.LookupEnv(name); found {
			return secret(text, reference), true, nil
		}
	}
	if s != nil {
		return value{}, false, fmt.Errorf("the value of %s depends on itself", shorten(name))
	}
	return value{}, false, nil
}

// systemProperty returns a JVM system property that has a meaning
// outside a JVM, or "".
func systemProperty(name string) (text string) {
	switch name {
	case "user.home":
		text, _ = os.UserHomeDir()
	case "user.dir":
		text, _ = os.Getwd()
	case "user.name":
		if me, err := user.Current(); err == nil {
			text = me.Username
		}
	case "java.io.tmpdir":
		text = os.TempDir()
	case "file.separator":
		text = string(os.PathSeparator)
	}
	return text
}
