package spool

import (
	"errors"
	"os"
)

// writers says whether any program has a file open for writing.
type writers int

const (
	unknownWriters writers = iota
	noWriters
	someWriter
)

// errOpenForWriting means that a file cannot be finished until its writer closes it.
var errOpenForWriting = errors.New("the file is open for writing")

func (s *Spool) writersAt(name string) (writers, error) {
	file, err := os.Open(s.path(name))
	if err != nil {
		return unknownWriters, err
	}
	defer file.Close()
	return s.writersOf(file), nil
}
