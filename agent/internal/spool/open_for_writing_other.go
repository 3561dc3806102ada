//go:build !linux

package spool

import (
	"os"
	"runtime"
)

func writersOf(*os.File) writers {
	if runtime.GOOS == "windows" {
		return noWriters // renaming or deleting an open file fails there, and is retried
	}
	return unknownWriters
}
