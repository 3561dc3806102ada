// Package charset declares the keys that name a character set.
package charset

import (
	"errors"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"example.com/millrace/config"
)

// Key declares a character set under any name that Java accepts. *dst stays nil for
// UTF-8, the default, whose bytes need no conversion.
func Key(dst *encoding.Encoding, name, help string) config.Key {
	return config.Func(dst, name, help+" The default is UTF-8.", "a character set, such as UTF-8, ISO-8859-1 or GBK", Find).Word()
}

// Find returns the character set with a name that Java takes, or nil for UTF-8.
func Find(name string) (encoding.Encoding, error) {
	found, _ := ianaindex.IANA.Encoding(name)
	if found == nil {
		// This index has informal names, such as utf8 and cp1252.
		found, _ = htmlindex.Get(name)
	}
	switch found {
	case nil, encoding.Replacement:
		return nil, errors.New("unknown charset")
	case unicode.UTF8:
		return nil, nil
	}
	return found, nil
}
