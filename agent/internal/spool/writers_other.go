//go:build !linux

package spool

import (
	"os"
	"runtime"
)

func writersOf(*os.File) writers {
	if runtime.GOOS == "windows" {
		return noWriters // a file that has one cannot be finished, and is tried again
	}
	return unknownWriters
}
