package javaregex

import (
	"fmt"
	"strings"
	"unicode"
)

const lineBreaks = "\n\r\u0085\u0085\u2028\u2029"

// shorthands are the classes such as \d, as arguments for [spans].
var shorthands = map[rune]string{
	'd': "09", 's': "\t\r  ", 'w': "09AZ__az", 'v': lineBreaks,
	'h': "\t\t  \u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000",
}

// asciiClasses are the POSIX classes, which Java limits to ASCII.
var asciiClasses = map[string]string{
	"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7f", "Alpha": "AZaz", "Digit": "09", "Alnum": "09AZaz",
	"Punct": "!/:@[`{~", "Graph": "!~", "Print": " ~", "Blank": "\t\t  ", "Cntrl": "\x00\x1f\x7f\x7f",
	"XDigit": "09AFaf", "Space": "\t\r  ",
}

// binaryProperties are keyed by the name after Is or java, in lower case.
var binaryProperties = map[string][]*unicode.RangeTable{
	"alphabetic":    {unicode.L, unicode.Nl, unicode.Other_Alphabetic},
	"letter":        {unicode.L},
	"digit":         {unicode.Nd},
	"letterordigit": {unicode.L, unicode.Nd},
	"ideographic":   {unicode.Ideographic},
	"lowercase":     {unicode.Ll, unicode.Other_Lowercase},
	"uppercase":     {unicode.Lu, unicode.Other_Uppercase},
	"titlecase":     {unicode.Lt},
	"punctuation":   {unicode.P},
	"control":       {unicode.Cc},
	"white_space":   {unicode.White_Space},
}

// property returns the class \p{name}.
func property(name string, ignoreCase bool) (set, error) {
	s := namedClass(name)
	if s == nil {
		return nil, fmt.Errorf(`the class \p{%s} is unknown or not supported; use a category, a script or a range`, name)
	}
	if ignoreCase {
		switch name {
		case "Lower", "Upper":
			return namedClass("Alpha"), nil
		case "Lu", "Ll", "Lt", "IsLu", "IsLl", "IsLt":
			return fromTables(unicode.Lu, unicode.Ll, unicode.Lt), nil
		}
		if strings.HasSuffix(strings.ToLower(name), "case") {
			return union(namedClass("IsLowercase"), namedClass("IsUppercase"), namedClass("IsTitlecase")), nil
		}
	}
	return s, nil
}

func namedClass(name string) set {
	if pairs, ok := asciiClasses[name]; ok {
		return spans(pairs)
	}
	if key, value, ok := strings.Cut(name, "="); ok {
		switch strings.ToLower(key) {
		case "sc", "script":
			return script(value)
		case "gc", "general_category":
			return category(value)
		}
		return nil
	}
	bare, is := strings.CutPrefix(name, "Is")
	if tables, ok := binaryProperties[strings.ToLower(strings.TrimPrefix(bare, "java"))]; ok && (is || strings.HasPrefix(name, "java")) {
		return fromTables(tables...)
	}
	if s := category(bare); s != nil || !is {
		return s
	}
	return script(bare)
}

func category(name string) set {
	if table := unicode.Categories[name]; table != nil {
		return fromTables(table)
	}
	return nil
}

func script(name string) set {
	for known, table := range unicode.Scripts {
		if strings.EqualFold(known, name) {
			return fromTables(table)
		}
	}
	return nil
}
