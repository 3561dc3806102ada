package plan

import (
	"regexp"
	"strings"
)

// secrets are texts that no message may show, each followed by a NUL. Joining
// two sets is concatenation.
type secrets string

const masked = "***"

func secret(text string) value {
	if text == "" {
		return value{}
	}
	return value{text: text, secrets: secrets(text + "\x00")}
}

var word = regexp.MustCompile(`[\pL\pN]+`)

// mask hides the secrets in a message.
func (s secrets) mask(message string) string { return s.masker()(message) }

// masker returns [secrets.mask], prepared for many messages. It hides each word
// of a secret too, since a parser may repeat a part of its input, or change its
// letter case.
func (s secrets) masker() func(message string) string {
	if s == "" {
		return func(message string) string { return message }
	}
	words := map[string]bool{}
	var pairs []string
	for text := range strings.SplitSeq(string(s), "\x00") {
		text = strings.TrimSpace(text)
		// A short secret would be found inside innocent words and numbers.
		if len(text) > 3 || text != word.FindString(text) {
			pairs = append(pairs, text, masked)
		}
		for _, w := range word.FindAllString(text, -1) {
			words[strings.ToLower(w)] = true
		}
	}
	whole := strings.NewReplacer(pairs...)
	return func(message string) string {
		return word.ReplaceAllStringFunc(whole.Replace(message), func(w string) string {
			if words[strings.ToLower(w)] {
				return masked
			}
			return w
		})
	}
}
