package tail

import "math"

// Split returns the records that a follower would deliver from a finished file with this
// content.
func (o *Options) Split(content []byte) []Record {
	if o.ContainerLogs {
		var out recordBuffer
		j := o.newJoiner(&out)
		_, unfinished := j.Read(nil, content, true, math.MaxInt)
		j.Expire(unfinished, math.MaxInt64)
		return out.finish()
	}
	encoding, _ := sniffEncoding(content)
	var start mark
	start.Pos = int64(encoding.padding(start, content))
	c := splitter{Multiline: o.Multiline, limit: o.MaxRecord, log: o.Log}
	c.reset(content[start.Pos:], encoding, start, fileEnds)
	return c.batch(math.MaxInt)
}
