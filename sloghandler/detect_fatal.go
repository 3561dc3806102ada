package sloghandler

import (
	"runtime"
	"strings"
	"sync/atomic"
)

// Package log tells its writer nothing about log.Fatal and log.Panic: it writes an
// ordinary line, and then exits or panics. Only the stack shows the difference.

// maxFatalDepth is how many frames may lie between log.Fatal and this package. The
// longest usual path, through zap.RedirectStdLog and a tee, has nine.
const maxFatalDepth = 10

var (
	ordinaryFrames pcCache // known not to be in log.Fatal or log.Panic
	ordinarySites  pcCache // the PCs of records that did not come from those
)

// calledByLogFatal reports whether one of the Fatal and Panic functions of package
// log is on the stack.
func calledByLogFatal() bool {
	var pcs [maxFatalDepth]uintptr
	const skip = 3 // runtime.Callers, this function and its caller
	for _, pc := range pcs[:runtime.Callers(skip, pcs[:])] {
		if ordinaryFrames.has(pc) {
			continue
		}
		function := runtime.FuncForPC(pc - 1).Name() // pc is the address after the call
		switch {
		case isLogFatal(function):
			return true
		case function == "runtime.gopanic":
			return false // a deferred function is logging, above whatever panicked
		}
		ordinaryFrames.add(pc)
	}
	return false
}

func isLogFatal(function string) bool {
	name, ok := strings.CutPrefix(function, "log.")
	name = strings.TrimPrefix(name, "(*Logger).")
	return ok && (strings.HasPrefix(name, "Fatal") || strings.HasPrefix(name, "Panic"))
}

// isFromLogFatal is calledByLogFatal for a record with the given PC. Reading the
// stack costs as much as formatting, so each call site pays for it only once. Records
// from package log pay each time, since by default they have no PC.
func isFromLogFatal(site uintptr) bool {
	if site == 0 {
		return calledByLogFatal()
	}
	if ordinarySites.has(site) {
		return false
	}
	if calledByLogFatal() {
		return true
	}
	ordinarySites.add(site)
	return false
}

// A pcCache is a set of program counters that takes no lock, and may forget some.
type pcCache [1024][4]atomic.Uintptr

func (c *pcCache) bucket(pc uintptr) *[4]atomic.Uintptr { return &c[pc>>2%uintptr(len(c))] }

func (c *pcCache) has(pc uintptr) bool {
	bucket := c.bucket(pc)
	for i := range bucket {
		if bucket[i].Load() == pc {
			return true
		}
	}
	return false
}

// add makes pc the newest in its bucket, and forgets the oldest.
func (c *pcCache) add(pc uintptr) {
	bucket := c.bucket(pc)
	for i := range bucket {
		pc = bucket[i].Swap(pc)
	}
}
