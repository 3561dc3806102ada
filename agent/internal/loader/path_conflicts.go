package loader

// A claim is a path that one component needs exclusively.
type claim struct {
	path, key string
	owner     *section
	noun      string
	at        *setting
}

// checkClaims refuses a path that two components have claimed.
func (f *flow) checkClaims() {
	first := map[string]claim{}
	for _, c := range f.claims {
		other, taken := first[c.path]
		switch {
		case f.unused[c.owner.prefix]:
		case !taken:
			first[c.path] = c
		case other.owner != c.owner:
			f.fail(c.at, "the %s %s and the %s %s use the same path: give each its own %s",
				other.noun, shorten(other.owner.name), c.noun, shorten(c.owner.name), c.key)
		}
	}
}
