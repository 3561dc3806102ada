package jsonscan

import (
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Paths finds values in standard JSON, in one pass that also checks the syntax. Unlike
// a [Scanner] it leaves the text as it is. As Java's libraries do, it accepts a
// repeated name, of which the last wins, and strings that are not valid Unicode.
//
// A path is names and array indexes joined by dots, so a.b also finds a member whose
// own name is "a.b". The zero Paths finds only the whole text.
type Paths struct {
	root  Path
	slots int
}

// A Path is one of [Paths], or a prefix of one.
type Path struct {
	Name        string  // its last step
	Slot        int     // its position among the spans that [Paths.Find] returns
	Children    []*Path // in the order in which they were added
	Descendants []*Path // every path below this one
}

// A Span is where a value is in a text. It is empty if the value is missing.
type Span struct{ Start, End int }

// In returns the value as it is written in text.
func (s Span) In(text string) string { return text[s.Start:s.End] }

// Root returns the path of the whole text.
func (p *Paths) Root() *Path { return &p.root }

// Len returns the number of slots.
func (p *Paths) Len() int { return p.slots + 1 }

// Add returns path's slot. It must not be called once p is in use.
func (p *Paths) Add(path string) (slot int) {
	at := &p.root
	var ancestors []*Path
	for name := range strings.SplitSeq(path, ".") {
		ancestors = append(ancestors, at)
		child := at.Child(name)
		if child == nil {
			p.slots++
			child = &Path{Name: name, Slot: p.slots}
			at.Children = append(at.Children, child)
			for _, ancestor := range ancestors {
				ancestor.Descendants = append(ancestor.Descendants, child)
			}
		}
		at = child
	}
	return at.Slot
}

// Child returns the path that a member called name has below p, or nil. It is more
// than one step below if name has dots.
func (p *Path) Child(name string) *Path {
	for _, child := range p.Children {
		n := len(child.Name)
		if len(name) == n && name == child.Name {
			return child
		}
		if len(name) > n && name[n] == '.' && name[:n] == child.Name {
			return child.Child(name[n+1:])
		}
	}
	return nil
}

var errTooDeep = errors.New("values are nested more than " + strconv.Itoa(maxDepth) + " deep")

// Find returns the span of each slot, in the memory of reuse. It fails unless text is
// one JSON value. Its errors do not quote text.
func (p *Paths) Find(reuse []Span, text string) ([]Span, error) {
	f := finder{text: text, spans: slices.Grow(reuse[:0], p.Len())[:p.Len()]}
	clear(f.spans)
	f.whole(&p.root)
	return f.spans, f.err
}

// Check is like [Paths.Find], and only checks the syntax.
func Check(text string) error {
	f := finder{text: text}
	f.whole(nil)
	return f.err
}

// Members yields the name and the text of each member of an object, or the index and
// the text of each element of an array. [Paths.Find] must have accepted container, or
// the text that it is part of.
func Members(container string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		f := finder{text: container}
		for i, index := f.space(1), 0; i < len(container)-1; index++ {
			var name string
			if container[0] == '{' {
				end, _ := f.quoted(i)
				name, i = Unquote(container[i:end]), f.space(f.space(end)+1)
			} else {
				name = strconv.Itoa(index)
			}
			end := f.value(i, nil)
			if !yield(name, container[i:end]) {
				return
			}
			i = f.space(f.space(end) + 1)
		}
	}
}

// A finder reads one text. Most of its methods take the position at which something
// starts, and return the position after it, or failed.
type finder struct {
	text  string
	spans []Span
	depth int
	err   error
}

const failed = -1

func (f *finder) fail(i int, want string) int {
	f.err = syntaxError(want, i, len(f.text))
	return failed
}

// at returns 0 at the end of the text.
func (f *finder) at(i int) byte {
	if uint(i) < uint(len(f.text)) {
		return f.text[i]
	}
	return 0
}

func (f *finder) space(i int) int {
	for text := f.text; uint(i) < uint(len(text)) && text[i] <= ' ' && isSpace[text[i]]; {
		i++
	}
	return i
}

var isSpace = [256]bool{' ': true, '\t': true, '\r': true, '\n': true}

// whole reads the text, which must be one value.
func (f *finder) whole(root *Path) {
	end := f.value(f.space(0), root)
	if end != failed && f.space(end) < len(f.text) {
		f.fail(f.space(end), "the end of the text")
	}
}

// value reads any value. path is nil if nothing in it is wanted.
func (f *finder) value(i int, path *Path) (end int) {
	if path != nil && len(path.Children) > 0 && f.spans[path.Slot].End > 0 {
		forget(f.spans, path)
	}
	switch f.at(i) {
	case '"':
		end, _ = f.quoted(i)
	case '{':
		end = f.container(i, path, '}', "a comma or }")
	case '[':
		end = f.container(i, path, ']', "a comma or ]")
	case 't':
		end = f.keyword(i, "true")
	case 'f':
		end = f.keyword(i, "false")
	case 'n':
		end = f.keyword(i, "null")
	default:
		end = f.number(i)
	}
	if path != nil && end != failed {
		f.spans[path.Slot] = Span{i, end}
	}
	return end
}

// forget drops what was found inside the earlier value of a repeated name.
func forget(spans []Span, path *Path) {
	earlier := spans[path.Slot]
	for _, below := range path.Descendants {
		if start := spans[below.Slot].Start; earlier.Start <= start && start < earlier.End {
			spans[below.Slot] = Span{}
		}
	}
}

func (f *finder) container(i int, path *Path, closer byte, want string) int {
	f.depth++
	if f.depth > maxDepth {
		f.err = errTooDeep
		return failed
	}
	if path != nil && len(path.Children) == 0 {
		path = nil
	}
	i = f.space(i + 1)
	for index := 0; f.at(i) != closer; index++ {
		if index > 0 {
			if f.at(i) != ',' {
				return f.fail(i, want)
			}
			i = f.space(i + 1)
		}
		var child *Path
		if closer == '}' {
			i, child = f.name(i, path)
		} else if path != nil {
			child = path.Child(strconv.Itoa(index))
		}
		if i != failed {
			i = f.value(i, child)
		}
		if i == failed {
			return failed
		}
		i = f.space(i)
	}
	f.depth--
	return i + 1
}

var isPlain = func() (set [256]bool) {
	for c := range set {
		set[c] = c >= ' ' && c != '"' && c != '\\'
	}
	return set
}()

// name reads up to a member's value, and also returns the member's path.
func (f *finder) name(i int, parent *Path) (end int, path *Path) {
	if f.at(i) != '"' {
		return f.fail(i, "a name in double quotes"), nil
	}
	// Names are short and recur, so this predictable loop beats the one in quoted.
	text, escaped := f.text, false
	for end = i + 1; end < len(text) && isPlain[text[end]]; {
		end++
	}
	if f.at(end) == '"' {
		end++
	} else {
		end, escaped = f.quoted(i)
	}
	switch {
	case end == failed:
		return failed, nil
	case parent == nil:
	case escaped:
		path = parent.Child(Unquote(f.text[i:end]))
	default:
		path = parent.Child(f.text[i+1 : end-1])
	}
	end = f.space(end)
	if f.at(end) != ':' {
		return f.fail(end, "a colon"), nil
	}
	return f.space(end + 1), path
}

func (f *finder) quoted(i int) (end int, escaped bool) {
	for i++; ; escaped = true {
		i += PlainPrefix(f.text[i:], '"', false)
		switch c := f.at(i); {
		case c == '"':
			return i + 1, escaped
		case i == len(f.text):
			return f.fail(i, "a closing quote"), false
		case c != '\\':
			return f.fail(i, "an escape in place of the control character"), false
		case escapes[f.at(i+1)] != 0:
			i += 2
		default:
			if _, ok := codeUnit(f.text[i:]); !ok {
				return f.fail(i, "a valid escape"), false
			}
			i += unicodeEscapeSize
		}
	}
}

func (f *finder) keyword(i int, word string) int {
	if !strings.HasPrefix(f.text[i:], word) {
		return f.fail(i, "a JSON value")
	}
	return i + len(word)
}

func (f *finder) number(i int) int {
	if f.at(i) == '-' {
		i++
	}
	if f.at(i) == '0' {
		i++
	} else {
		i = f.digits(i, "a JSON value")
	}
	if f.at(i) == '.' {
		i = f.digits(i+1, "a digit")
	}
	if c := f.at(i); c == 'e' || c == 'E' {
		if sign := f.at(i + 1); sign == '+' || sign == '-' {
			i++
		}
		i = f.digits(i+1, "a digit")
	}
	return i
}

// digits reads one or more.
func (f *finder) digits(start int, want string) int {
	i := start
	for text := f.text; uint(i) < uint(len(text)) && text[i]-'0' <= 9; {
		i++
	}
	if i == start {
		return f.fail(i, want)
	}
	return i
}
