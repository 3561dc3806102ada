package expression

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
	"unicode/utf8"
)

const maxCharactersKept = 1000

// mask hides all of a text that is no longer than the part to keep.
func mask(c *call) operation {
	kept := c.optionalInt(0, maxCharactersKept)
	return withText(func(text string) string {
		length := utf8.RuneCountInString(text)
		if length <= kept {
			return strings.Repeat("*", length)
		}
		start := len(text)
		for range kept {
			_, size := utf8.DecodeLastRuneInString(text[:start])
			start -= size
		}
		return strings.Repeat("*", length-kept) + text[start:]
	})
}

func md5Hex(text string) string {
	sum := md5.Sum([]byte(text))
	return hex.EncodeToString(sum[:])
}

func sha256Hex(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func hmacSHA256(c *call) operation {
	key := c.text()
	// A variable that is not set stays in the file's text, and would be a key that anyone knows.
	if key == "" || strings.HasPrefix(key, "${") {
		c.check(errors.New("the HMAC key is empty, or is a variable that has no value"))
	}
	return withText(func(text string) string {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(text))
		return hex.EncodeToString(mac.Sum(nil))
	})
}

// sample must choose the same keys on every host and in every release. An event with no
// key is kept, since otherwise a misspelled field would drop everything.
func sample(c *call) operation {
	c.ifNull = true
	fraction := c.number(0, 1)
	return withText(func(key string) bool {
		sum := sha256.Sum256([]byte(key))
		return float64(binary.BigEndian.Uint32(sum[:])) < fraction*(1<<32)
	})
}
