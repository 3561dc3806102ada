package expression

import "example.com/millrace/agent/internal/javaregex"

// pattern reads a regular expression. It returns nil after a mistake.
func (c *call) pattern() *javaregex.Regexp {
	re, err := javaregex.Compile(c.text())
	c.check(err)
	return re
}

var matchesOperator = function{"text matches pattern", func(c *call) operation {
	c.ifNull = false
	re := c.pattern()
	return withText(func(text string) bool { return must(re.MatchString(text)) })
}}

// match gives the first group of the first match, or all of it if there is no group.
func match(c *call) operation {
	re := c.pattern()
	return withText(func(text string) any {
		found, group := must(re.Find([]byte(text))), min(re.Groups(), 1)
		if found == nil || found[2*group] < 0 {
			return nil
		}
		return text[found[2*group]:found[2*group+1]]
	})
}

func replaceRegex(c *call) operation {
	re, replacement := c.pattern(), c.text()
	if re == nil {
		return nil
	}
	replacer, err := re.Replacer(replacement)
	c.check(err)
	return withText(func(text string) string {
		if replaced := must(replacer.ReplaceAll([]byte(text))); replaced != nil {
			return string(replaced)
		}
		return text
	})
}
