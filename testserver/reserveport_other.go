//go:build !unix

package testserver

// reservePort does nothing on this system.
func reservePort(string) (release func()) { return func() {} }
