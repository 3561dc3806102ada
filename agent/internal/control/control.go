// Package control lets another process give commands to a running agent, through a
// Unix socket in its state directory, whose permissions decide who may.
//
// A connection carries one command, in lines of JSON. The client sends a request. The
// server sends any number of updates, and then a result. If the client sends anything
// more, or disconnects, the command is cancelled.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
)

const (
	socketName = "control.sock"
	version    = 1
	// maxSocketPath is below the limit of every system.
	maxSocketPath = 100
)

type request struct {
	Version int             `json:"version"`
	Command string          `json:"command"`
	Args    json.RawMessage `json:"args"`
}

type response struct {
	Update any `json:"update,omitempty"`
	// Done marks the last response. It may have both a result and an error.
	Done   bool            `json:"done,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// Listen and Dial open the socket at a path. Tests on a fake clock replace them, since a
// real socket would stall that clock.
var (
	Listen = listenUnix
	Dial   = dialUnix
)

func listenUnix(path string) (net.Listener, error) {
	return withShortPath(path, func(short string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short, Net: "unix"})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		if err := os.Chmod(path, 0o600); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		return listener, nil
	})
}

func dialUnix(ctx context.Context, path string) (net.Conn, error) {
	return withShortPath(path, func(short string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", short) })
}

// withShortPath reaches a path that is too long for a socket's address through a
// temporary link to its directory.
func withShortPath[T any](path string, use func(string) (T, error)) (none T, err error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return none, err
	}
	temp, err := os.MkdirTemp("", "millrace")
	if err != nil {
		return none, err
	}
	defer func() { _ = os.RemoveAll(temp) }() // at worst a link is left
	link := filepath.Join(temp, "d")
	if err := os.Symlink(dir, link); err != nil {
		return none, err
	}
	return use(filepath.Join(link, filepath.Base(path)))
}
