//go:build !unix

package testserver

// holdPort leaves a stopped server's port unguarded here.
func holdPort(string) (release func()) { return func() {} }
