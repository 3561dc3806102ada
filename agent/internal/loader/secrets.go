package loader

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// secrets are texts that no message may show, each with what is shown in its
// place. A NUL follows both, so joining two sets is concatenation.
type secrets string

const masked = "***"

var (
	word = regexp.MustCompile(`[\pL\pN]+`)
	// plainReference matches a reference that is fit to stand for its value.
	plainReference  = regexp.MustCompile(`\$\{[\w.:-]+\}`)
	referenceOrWord = regexp.MustCompile(plainReference.String() + "|" + word.String())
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

// masker returns [secrets.mask], prepared for many messages. It hides each word
// of a secret too, since a parser may repeat a part of its input, or change its
// letter case.
func (s secrets) masker() func(message string) string {
	if s == "" {
		return func(message string) string { return message }
	}
	words, references := map[string]string{}, map[string]bool{}
	var pairs []string
	for pair := range slices.Chunk(strings.Split(strings.TrimSuffix(string(s), "\x00"), "\x00"), 2) {
		text, reference := strings.TrimSpace(pair[0]), pair[1]
		references[reference] = true
		for _, w := range word.FindAllString(text, -1) {
			words[strings.ToLower(w)] = masked
		}
		// A short secret would be found inside innocent words and numbers.
		if len(text) > 3 || text != word.FindString(text) {
			pairs = append(pairs, text, reference)
		} else {
			words[strings.ToLower(text)] = reference
		}
	}
	whole := strings.NewReplacer(pairs...)
	maskWord := func(w string) string { return cmp.Or(words[strings.ToLower(w)], w) }
	return func(message string) string {
		return referenceOrWord.ReplaceAllStringFunc(whole.Replace(message), func(match string) string {
			if references[match] {
				return match
			}
			return word.ReplaceAllStringFunc(match, maskWord)
		})
	}
}
