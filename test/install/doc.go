// Package install tests each way to get Millrace that the docs describe. The
// tests work on a clone, so they see only what is committed:
//
//	go test -tags install ./test/install
package install
