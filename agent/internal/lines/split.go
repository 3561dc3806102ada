package lines

// MaxSize is the longest line that is one event, where no limit is set.
const MaxSize = 8 << 20

// SplitHeader marks each event that is a piece of a longer line. Its value is the
// number of the piece, from 1.
const SplitHeader = "line.split"
