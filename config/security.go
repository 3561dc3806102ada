package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ErrIgnoredSecurity is the cause of a [ConfigError] about a key that would have
// no effect, although its author probably relies on it for protection.
var ErrIgnoredSecurity = errors.New("looks like a security setting, but would be ignored")

// A protection is a subject of security settings, such as TLS.
type protection struct {
	// key matches a name as [words] spells it.
	key *regexp.Regexp
	// toggle matches a folded key that only turns the protection on or off. Its
	// group is the prefix of the keys that it governs.
	toggle *regexp.Regexp
}

// newProtection takes two lists of alternatives. Names must be whole words, so
// that classloader is not ssl. Stems are long enough to count anywhere.
func newProtection(names, stems string) protection {
	name := `(?:use|enable|require)?[-_.]?(?:` + names + `)[-_.]?(?:enabled?|required?)?`
	return protection{
		key:    regexp.MustCompile(`\b` + name + `\b|` + stems),
		toggle: regexp.MustCompile(`^(.*\.)?` + name + `$`),
	}
}

var protections = []protection{
	newProtection(`ssl|m?tls|https`,
		`\b(ssl|tls)(mode|verify|version|protocol|key|ca)|\b(ca|ssl|tls|client|server)?certs?(file|path)?\b|certificate|\bca ?(file|path)\b|`+
			`(key|trust) ?store|private ?key|cipher|(in|ex)clude ?protocols|`+
			`(verify|check) ?(host|peer|server|client)|(host ?name|peer) ?(verif|check)|^verify$`),
	newProtection(`kerberos|krb5?`, `kerberos|key ?tab|principal`),
	newProtection(`ip ?filter`, `ip ?filter|(allow|deny|white|black) ?list|allow(ed)? ?(ips?|hosts?|clients?|networks?|from)\b|\bacls?\b|\b(allow(ed)?|deny|denied)$`),
	newProtection(`(basic|client|o)?auth|authentication|sasl`,
		`pass ?(wd|word|phrase)|\bpwd\b|secret|credential|token\b|(api|access) ?key|authenticat|authori[sz]|jaas|bearer|\bjwt\b|user ?name|\blogin$`),
	newProtection(`encryption`, `encrypt`),
	newProtection(`security|secure`, `security`),
}

var (
	// userChosen matches from a word after which keys hold names of the user's own,
	// as in mapping.auth or filegroups.secure.
	userChosen = regexp.MustCompile(`(?i)(^|\.)(mapping|optional|priority|hosts|(header|filegroup|interceptor|serializer)s?)\..*`)
	// credentialHeader is the exception to userChosen: an HTTP header that authenticates.
	credentialHeader = regexp.MustCompile(`(?i)^\.?headers?\.[^.]*(authori[sz]ation|api[-_]?key|token|cookie)$`)
	// listenAddress matches other programs' names for the address to listen on, as [words] spells them.
	listenAddress = regexp.MustCompile(`\b(listen|bind)( ?(on|to|host|ip|addr(ess)?))?$|^(local ?)?(ip|(ip ?)?addr(ess)?|interface|iface)$`)
	// weakening matches settings that give up a protection, which are safe to ignore.
	weakening = regexp.MustCompile(`trust ?all|insecure|(skip|no) ?verif|disable ?(ssl|tls)? ?host ?name`)

	wordStart    = regexp.MustCompile(`([a-z\d])([A-Z])|([A-Z])([A-Z][a-z]{2})`)
	notLetters   = regexp.MustCompile(`[^a-z\d]+`)
	valuesForOff = []string{"", "false", "no", "off", "0", "none", "disabled", "plaintext", "simple", "0.0.0.0", "::", "[::]", "*"}
)

// words returns "ssl key store" for SSLKey-store.
func words(key string) string {
	return notLetters.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(key, "$1$3 $2$4")), " ")
}

// protectionsOf returns those that key seems to ask for.
func protectionsOf(key string) (found []protection) {
	if chosen := userChosen.FindString(key); !credentialHeader.MatchString(chosen) {
		key = strings.TrimSuffix(key, chosen)
	}
	name := words(key)
	if weakening.MatchString(name) {
		return nil
	}
	for _, p := range protections {
		if p.key.MatchString(name) {
			found = append(found, p)
		}
	}
	return found
}

// isOff reports whether a security setting with that value asks for nothing.
func isOff(value string) bool {
	return slices.Contains(valuesForOff, strings.ToLower(TrimComment(value)))
}

// CheckIgnored is for code that is about to ignore one of the keys of p, as [Bind]
// ignores an unknown one. It returns a [*ConfigError] that wraps
// [ErrIgnoredSecurity] if the key's name is about TLS, authentication, encryption
// or access.
//
// It returns nil if the value turns the protection off, as false and none do, or
// if another key does, as ssl = false does for keystore.
func (p Properties) CheckIgnored(key string) error {
	if p.reliesOn(key, key) {
		return ignoredSecurity(key, "")
	}
	return nil
}

// reliesOn reports whether key asks for a protection, if its name is taken as meant.
func (p Properties) reliesOn(key, meant string) bool {
	asked := protectionsOf(meant)
	return len(asked) > 0 && !isOff(p[key]) &&
		!slices.ContainsFunc(asked, func(each protection) bool { return p.turnsOff(each, key) })
}

// ignoredSecurity leaves out the value, which may be a password.
func ignoredSecurity(key, nearest string) *ConfigError {
	advice := "no key has this name here, so remove it or look up the right name"
	if nearest != "" {
		advice = "remove it, or rename it if you meant " + nearest
	}
	return &ConfigError{Key: key, Err: fmt.Errorf("%w; %s", ErrIgnoredSecurity, advice)}
}

// turnsOff reports whether some key of p turns off a protection that key depends on.
func (p Properties) turnsOff(asked protection, key string) bool {
	if asked.toggle.MatchString(fold(key)) {
		return false // two switches that disagree
	}
	for other, value := range p {
		if TrimComment(value) == "" || !isOff(value) {
			continue
		}
		if match := asked.toggle.FindStringSubmatch(fold(other)); match != nil && strings.HasPrefix(fold(key), match[1]) {
			return true
		}
	}
	return false
}
