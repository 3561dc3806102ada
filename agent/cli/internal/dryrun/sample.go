package dryrun

import (
	"bytes"
	"fmt"
	"io"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/agent/internal/smallfile"
	"example.com/millrace/event"
)

// maxSampleSize bounds a sample, which is held in memory.
const maxSampleSize = 64 << 20

// ReadAll returns the content of a sample, or of a file of expected results.
func ReadAll(src io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(src, maxSampleSize+1))
	if len(content) > maxSampleSize {
		return nil, fmt.Errorf("larger than %d MiB; use a smaller sample", maxSampleSize>>20)
	}
	return content, err
}

// Frame returns the events that source would make of the sample at path. There may be
// events as well as an error.
func Frame(source component.Source, path string, sample []byte) (events []event.Event, err error) {
	if reader, ok := source.(component.SampleReader); ok {
		return reader.ReadSample(path, sample)
	}
	err = eachLine(sample, func(line []byte) error {
		events = append(events, event.Event{Body: line})
		return nil
	})
	return events, err
}

// Decode returns the events in a sample that has one on each line, in JSON.
func Decode(sample []byte) (events []event.Event, err error) {
	var decoder eventjson.Decoder
	err = eachLine(sample, func(line []byte) error {
		if isBlank(line) {
			return nil
		}
		e, err := decoder.Decode(line)
		if err == nil {
			events = append(events, e.Clone())
		}
		return err
	})
	return events, err
}

// eachLine stops at the first error, and adds its line number.
func eachLine(content []byte, read func(line []byte) error) error {
	number := 0
	for line := range lines.All(smallfile.Text(content)) {
		number++
		if err := read(line); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

func isBlank(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 }
