package component

import "example.com/millrace/event"

// A SampleReader is a source that makes events of more than plain lines, and can show
// how, for millrace test. Any other source is taken to make an event of each line.
type SampleReader interface {
	// ReadSample returns the events that the source would make of sample, as the content
	// of the file at path or as what one sender wrote. There may be events as well as an
	// error. It is called after Configure, on a source that is never opened.
	ReadSample(path string, sample []byte) ([]event.Event, error)
}

// A Locator is a sink whose destination depends on the event, for millrace test.
type Locator interface {
	// Locate returns where e would be written, such as a path or a topic, or why it would
	// be dead-lettered. It is called after Configure, on a sink that is never opened.
	Locate(e *event.Event) (string, error)
}
