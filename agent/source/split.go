package source

// maxLineSize is the longest line that is one event, in a source with no limit
// of its own set.
const maxLineSize = 8 << 20

// splitHeader marks each piece of a line that was over its source's limit. Its
// value is the number of the piece, from 1.
const splitHeader = "line.split"
