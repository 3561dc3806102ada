package containerlog

// Size returns the bytes of text in u, which may be nil.
func (u *Unfinished) Size() (bytes int) {
	if u == nil {
		return 0
	}
	for _, s := range u.Streams {
		for _, f := range [...]*fragment{s.Record, s.Line} {
			if f != nil {
				bytes += len(f.Text)
			}
		}
	}
	return bytes
}
