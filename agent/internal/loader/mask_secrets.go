package loader

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// secrets are texts that no message may show, each paired with the text that is
// shown instead. A NUL ends each text, so two sets can be joined by concatenation.
type secrets string

const masked = "***"

var (
	word = regexp.MustCompile(`[\pL\pN]+`)
	// plainReference matches a reference that is safe to show in place of its value.
	plainReference  = regexp.MustCompile(`\$\{[\w.:/-]+\}`)
	referenceOrWord = regexp.MustCompile(plainReference.String() + "|" + word.String())
	// compound matches words that are joined as in a path or a host's name.
	compound = regexp.MustCompile(`[\pL\pN/\\._-]+`)
	// authority matches the start of a URL. Its scheme is not secret.
	authority   = regexp.MustCompile(`\b[a-z][a-z\d+]*://([^/\s]*)`)
	messagePart = regexp.MustCompile(plainReference.String() + `|"(?:[^"\\]|\\.)*"|` + compound.String())
)

// secret returns text as a value that messages show as reference, or as *** if
// there is none.
func secret(text, reference string) value {
	if reference == "" || reference != plainReference.FindString(reference) {
		reference = masked
	}
	var all []byte
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == 0 }) {
		all = append(all, piece+"\x00"+reference+"\x00"...)
	}
	return value{text: text, secrets: secrets(all)}
}

// mask hides the secrets in a message.
func (s secrets) mask(message string) string { return s.masker()(message) }

// masker returns [secrets.mask], prepared for many messages.
//
// A parser may repeat a part of its input, or change its letter case, so parts of a
// secret are hidden too. But a word in a path may also be an English word. Masking
// "file" in our own sentences would garble them, and would also reveal the word. A word
// is therefore hidden only where it appears as part of the value.
func (s secrets) masker() func(message string) string {
	if s == "" {
		return func(message string) string { return message }
	}
	m := &masker{references: map[string]bool{}, words: map[string]bool{}, items: map[string]string{}, pairs: map[string]bool{}}
	var replacements []string
	for pair := range slices.Chunk(strings.Split(strings.TrimSuffix(string(s), "\x00"), "\x00"), 2) {
		text, reference := strings.TrimSpace(pair[0]), pair[1]
		m.references[reference] = true
		m.addParts(strings.ToLower(text))
		if text == word.FindString(text) { // it must not be found inside longer words
			m.items[strings.ToLower(text)] = reference
		} else {
			replacements = append(replacements, text, reference)
		}
	}
	whole := strings.NewReplacer(replacements...)
	return func(message string) string { return m.maskParts(whole.Replace(message)) }
}

// A masker knows the parts of some secrets, in lower case.
type masker struct {
	references map[string]bool
	// words are hidden between quotes and after a leading slash.
	words map[string]bool
	// items are words that a parser could cut out, such as a host or a name in a
	// list. They are replaced anywhere by the text that they map to.
	items map[string]string
	// pairs are neighbouring words with the separator between them, and are hidden anywhere.
	pairs map[string]bool
}

func (m *masker) addParts(secret string) {
	for _, piece := range compound.FindAllString(authority.ReplaceAllString(secret, " $1 /"), -1) {
		spans := word.FindAllStringIndex(piece, -1)
		for i, span := range spans {
			w := piece[span[0]:span[1]]
			m.words[w] = true
			alone := len(spans) == 1 && !strings.ContainsAny(piece, `/\`)
			if alone || len(w) > 3 && strings.ContainsAny(w, "0123456789") {
				m.items[w] = cmp.Or(m.items[w], masked)
			}
			if i > 0 {
				m.pairs[piece[spans[i-1][0]:span[1]]] = true
			}
		}
	}
}

func (m *masker) maskParts(message string) string {
	return messagePart.ReplaceAllStringFunc(message, func(part string) string {
		if m.references[part] {
			return part
		}
		return m.maskWords(part)
	})
}

// maskWords masks a quoted string, or a compound such as a path.
func (m *masker) maskWords(part string) string {
	isValue := strings.ContainsAny(part[:1], `"/\`)
	spans := referenceOrWord.FindAllStringIndex(part, -1)
	joined := func(first, second int) bool {
		return first >= 0 && second < len(spans) && m.pairs[strings.ToLower(part[spans[first][0]:spans[second][1]])]
	}
	var out strings.Builder
	done := 0
	for i, span := range spans {
		text := part[span[0]:span[1]]
		switch w := strings.ToLower(text); {
		case m.references[text]:
		case strings.HasPrefix(text, "${"):
			text = "${" + m.maskWords(text[len("${"):])
		case m.items[w] != "":
			text = m.items[w]
		case m.words[w] && isValue, joined(i-1, i), joined(i, i+1):
			text = masked
		}
		out.WriteString(part[done:span[0]] + text)
		done = span[1]
	}
	return out.String() + part[done:]
}
