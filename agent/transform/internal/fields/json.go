package fields

import (
	"errors"
	"fmt"

	"example.com/millrace/agent/internal/jsonscan"
)

var errNotAnObject = errors.New("the body is JSON, but not an object")

// JSON returns the parser of JSON objects.
func JSON() *Parser {
	paths := new(jsonscan.Paths)
	return &Parser{paths: paths, open: true, typed: true, split: func(r *Record, text string) (err error) {
		r.json = text
		r.spans, err = paths.Find(r.spans, text)
		if err != nil {
			return fmt.Errorf("the body is not JSON: %w", err)
		}
		if text[r.spans[0].Start] != '{' {
			return errNotAnObject
		}
		return nil
	}}
}
