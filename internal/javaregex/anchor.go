package javaregex

// An anchor is an assertion in each engine's syntax, with the inputs on which
// the linear one is wrong.
type anchor struct {
	linear, backtracking string
	hazards              hazard
}

const (
	terminator    = `[\n\r\x{85}\x{2028}\x{2029}]`
	notInsideCRLF = `(?!(?<=\r)\n)`

	// For Java's \b, a combining mark belongs to the letter or digit before it.
	afterWord  = `(?<=_|[\p{L}\p{Nd}]\p{Mn}*)`
	beforeWord = `(?=[_\p{L}\p{Nd}]|(?<=[\p{L}\p{Nd}]\p{Mn}*)\p{Mn})`
	boundary   = `(?:` + afterWord + `(?!` + beforeWord + `)|(?!` + afterWord + `)` + beforeWord + `)`
)

var (
	inputStart      = anchor{`\A`, `\A`, 0}
	inputEnd        = anchor{`\z`, `\z`, 0}
	wordBoundary    = anchor{`\b`, boundary, nonASCII}
	notWordBoundary = anchor{`\B`, `(?!` + boundary + `)`, nonASCII}
)

// caret returns what ^ means.
func (f flags) caret() anchor {
	switch {
	case !f.multiline:
		return inputStart
	case f.unixLines:
		return anchor{`(?m:^)`, `(?<=\A|\n)(?!\z)`, emptyInput | finalTerminator}
	}
	return anchor{`(?m:^)`, `(?<=\A|` + terminator + `)(?!\z)` + notInsideCRLF, emptyInput | finalTerminator | otherTerminator}
}

// dollar returns what $ means.
func (f flags) dollar() anchor {
	switch {
	case !f.multiline:
		return f.lastLineEnd()
	case f.unixLines:
		return anchor{`(?m:$)`, `(?=\n|\z)`, 0}
	}
	return anchor{`(?m:$)`, `(?=` + terminator + `|\z)` + notInsideCRLF, otherTerminator}
}

// lastLineEnd returns what \Z means.
func (f flags) lastLineEnd() anchor {
	if f.unixLines {
		return anchor{`\z`, `(?=\n?\z)`, finalTerminator}
	}
	return anchor{`\z`, `(?=(?:\r\n|` + terminator + `)?\z)` + notInsideCRLF, finalTerminator}
}
