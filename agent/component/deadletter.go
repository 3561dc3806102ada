package component

import (
	"context"
	"io"
)

// A DeadLetterKeeper is a sink that can keep its dead letters at its destination, where
// they outlive the agent's disk.
type DeadLetterKeeper interface {
	// DeadLetters is called after Configure. It returns nil to use the agent's file.
	DeadLetters() DeadLetterStore
}

// A DeadLetterStore holds files in the format of the agent's dead-letter file. It is safe
// for concurrent use, whether or not its sink is open.
type DeadLetterStore interface {
	// Add returns once a new file with these lines is durable, and says where it is. An error
	// that wraps fs.ErrPermission means that trying again is no use, and the agent then uses
	// its own file.
	Add(ctx context.Context, lines *io.SectionReader) (url string, err error)
	// ReadAll writes the lines of every file to w, oldest first, and names those files.
	ReadAll(ctx context.Context, w io.Writer) (files []string, err error)
	// Remove deletes files that ReadAll has named.
	Remove(ctx context.Context, files []string) error
}
