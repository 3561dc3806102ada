// Package containerlog reads the files in which container runtimes keep a container's
// output: the CRI format, and Docker's json-file.
//
// A runtime writes each line of output as one entry, or as several if the line is long.
// The entries of stdout and stderr are interleaved. A [Joiner] puts the lines together again.
package containerlog

import (
	"bytes"
	"time"

	"example.com/millrace/agent/internal/jsonscan"
)

// A Stream is one of a container's outputs.
type Stream uint8

// The streams.
const (
	Stdout Stream = iota
	Stderr
	// Malformed stands for a line of the file that is in neither format.
	Malformed
)

func (s Stream) String() string { return [...]string{"stdout", "stderr", ""}[s] }

// An entry is one line of a file.
type entry struct {
	stream  Stream
	time    time.Time
	text    []byte
	partial bool // the line of output goes on in the stream's next entry
}

// parseCRI parses "TIME STREAM TAGS TEXT". Of the tags, which colons separate, the first
// is P for a partial line and F for a full one.
func parseCRI(line []byte) (e entry, ok bool) {
	timestamp, rest, _ := bytes.Cut(line, []byte{' '})
	stream, rest, _ := bytes.Cut(rest, []byte{' '})
	tags, text, _ := bytes.Cut(rest, []byte{' '})
	if len(tags) == 0 || tags[0] != 'F' && tags[0] != 'P' || len(tags) > 1 && tags[1] != ':' {
		return e, false
	}
	e.text, e.partial = text, tags[0] == 'P'
	return e, e.setOrigin(stream, timestamp)
}

// parseDocker parses {"log":TEXT,"stream":STREAM,"time":TIME}, and overwrites line. The
// text of a full line ends with LF.
func parseDocker(line []byte) (e entry, ok bool) {
	var stream, timestamp []byte
	json := jsonscan.Strict(line)
	for name := range json.Members("an object") {
		switch string(name) {
		case "log":
			e.text = json.String("a string")
		case "stream":
			stream = json.String("a string")
		case "time":
			timestamp = json.String("a string")
		default:
			json.Skip()
		}
	}
	text, isFull := bytes.CutSuffix(e.text, []byte{'\n'})
	e.text, e.partial = text, !isFull
	return e, len(json.Rest()) == 0 && json.Err() == nil && e.setOrigin(stream, timestamp)
}

func (e *entry) setOrigin(stream, timestamp []byte) bool {
	switch string(stream) {
	case "stdout":
		e.stream = Stdout
	case "stderr":
		e.stream = Stderr
	default:
		return false
	}
	return e.time.UnmarshalText(timestamp) == nil
}

// StartTime returns the time of the first entry in a file that starts with head, or the
// zero time if head does not show it.
func StartTime(head []byte) time.Time {
	line, _, _ := bytes.Cut(head, []byte{'\n'})
	if e, ok := new(Joiner).parse(line); ok {
		return e.time
	}
	return time.Time{}
}
