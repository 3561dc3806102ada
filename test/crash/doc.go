// Package crash checks that the real agent loses no acknowledged event when
// it is killed or stopped. It has only tests, which run on Unix systems.
//
// The default is a short run. For a long one, or another sequence of rounds:
//
//	go test ./test/crash -v -rounds 200 -seed 7
//
// The tests of TAILDIR take -tail-rounds, and -logrotate with that program's path.
// That of the producer's spool takes -spool-rounds.
//
// A killed process leaves its unsynced writes with the kernel, so these tests
// say nothing of a power cut.
package crash
