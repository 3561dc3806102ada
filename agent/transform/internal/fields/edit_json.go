package fields

import (
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/agent/internal/jsonscan"
)

// A rewriter copies a JSON object with edits. An edit applies to every member that its
// path names, since a repeated name must not hide a secret from it.
type rewriter struct {
	paths jsonscan.Paths
	// actions has, by slot, the position of the value to set, or else one of the constants.
	actions []int
}

const (
	descend = -1 // the edits are further down
	remove  = -2
)

func newRewriter(edits Edits) *rewriter {
	w := new(rewriter)
	paths := slices.Concat(edits.Set, edits.Remove)
	for _, path := range paths {
		w.paths.Add(path)
	}
	w.actions = slices.Repeat([]int{descend}, w.paths.Len())
	for i, path := range paths {
		if i >= len(edits.Set) {
			i = remove
		}
		w.actions[w.paths.Add(path)] = i
	}
	return w
}

func (w *rewriter) output(dst []byte, r *Record, values []Value) ([]byte, error) {
	if len(w.actions) == 1 { // only the root
		return r.All().AppendJSON(dst), nil
	}
	r.written = slices.Grow(r.written[:0], len(w.actions))[:len(w.actions)]
	job := rewrite{rewriter: w, dst: dst, values: values, written: r.written}
	job.object(r.All().Text, w.paths.Root())
	return job.dst, job.err
}

// A rewrite is the work on one body.
type rewrite struct {
	*rewriter
	dst     []byte
	values  []Value
	written []bool // by slot, whether the object being written has that member
	err     error
}

func (w *rewrite) object(text string, at *jsonscan.Path) {
	for _, below := range at.Descendants {
		w.written[below.Slot] = false
	}
	w.dst = append(w.dst, '{')
	for name, value := range jsonscan.Members(text) {
		switch path := at.Child(name); {
		case path == nil:
			w.dst = jsonscan.AppendCompact(appendName(w.dst, name), value)
		case w.actions[path.Slot] != remove:
			w.dst = appendName(w.dst, name)
			w.member(value, path)
		}
	}
	for _, child := range at.Children {
		if !w.written[child.Slot] && (w.actions[child.Slot] >= 0 || w.pending(child)) {
			w.dst = appendName(w.dst, child.Name)
			w.member("null", child)
		}
	}
	w.dst = append(w.dst, '}')
}

// array applies the edits that name an index. Of the others, it removes users.password
// from every user, and refuses to set it, since no one value is right for them all.
func (w *rewrite) array(text string, at *jsonscan.Path) {
	byName := slices.ContainsFunc(at.Children, isName)
	if byName && (w.sets(at) || slices.ContainsFunc(at.Children, isIndex)) {
		w.fail(at, "is an array")
		return
	}
	w.dst = append(w.dst, '[')
	for index, value := range jsonscan.Members(text) {
		switch path := at.Child(index); {
		case byName && value[0] == '{':
			w.dst = appendComma(w.dst)
			w.object(value, at)
		case byName && value[0] == '[' && strings.Contains(value, "{"):
			// Copying it could leave a secret in, and descending would take quadratic time.
			w.fail(at, "has objects in a nested array")
		case path == nil:
			w.dst = jsonscan.AppendCompact(appendComma(w.dst), value)
		case w.actions[path.Slot] != remove:
			w.dst = appendComma(w.dst)
			w.member(value, path)
		}
	}
	if w.pending(at) {
		w.fail(at, "has too few elements")
	}
	w.dst = append(w.dst, ']')
}

func isIndex(p *jsonscan.Path) bool { return strings.Trim(p.Name, "0123456789") == "" }
func isName(p *jsonscan.Path) bool  { return !isIndex(p) }

// member writes the new value of a member that an edit names.
func (w *rewrite) member(value string, at *jsonscan.Path) {
	switch action := w.actions[at.Slot]; {
	case action >= 0:
		w.dst = w.values[action].AppendJSON(w.dst)
	case value[0] == '{':
		w.object(value, at)
	case value[0] == '[':
		w.array(value, at)
	case !w.pending(at):
		w.dst = jsonscan.AppendCompact(w.dst, value)
	case value == "null":
		w.object("{}", at)
	default:
		w.fail(at, "is not an object")
	}
	w.written[at.Slot] = true
}

// sets reports whether any field below at is set.
func (w *rewrite) sets(at *jsonscan.Path) bool {
	for _, below := range at.Descendants {
		if w.actions[below.Slot] >= 0 {
			return true
		}
	}
	return false
}

// pending reports whether a field below at is still to be set. Null does not count, so
// that masking a missing field creates no object for it.
func (w *rewrite) pending(at *jsonscan.Path) bool {
	for _, below := range at.Descendants {
		if i := w.actions[below.Slot]; i >= 0 && !w.written[below.Slot] && w.values[i] != Null {
			return true
		}
	}
	return false
}

func (w *rewrite) fail(at *jsonscan.Path, problem string) {
	if w.err == nil {
		w.err = fmt.Errorf("cannot change a field inside %s, which %s", at.Name, problem)
	}
}
