package tail

import "math"

// Split returns the records that a follower would deliver from a finished file with this
// content.
func (o *Options) Split(content []byte) []Record {
	r := newReader(o)
	if o.ContainerLogs {
		_, unfinished := r.joiner.Read(nil, content, true, math.MaxInt)
		r.joiner.Expire(unfinished, math.MaxInt64)
		return r.joined.finish()
	}
	encoding, _ := sniffEncoding(content)
	start := mark{Pos: int64(encoding.padding(mark{}, content))}
	r.splitter.reset(content[start.Pos:], encoding, start, fileEnds)
	return r.splitter.batch(math.MaxInt)
}
