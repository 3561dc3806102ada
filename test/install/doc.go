// Package install holds what goes on a host beside the binary: the Debian
// package's files, alert rules, and the script behind "make dist". Its tests
// install Millrace in each way that the docs describe:
//
//	go test -tags install ./deploy
package install
