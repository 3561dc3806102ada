package tlsconfig

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"example.com/millrace/config"
)

const (
	maxStoreSize = 16 << 20

	// retryInterval is how often refused files are tried again though they have
	// not changed, since a certificate may only now have become valid.
	retryInterval = 10 * time.Second
)

// open checks the settings and reads the stores. Each call of current returns a new
// configuration with the part that client and server share, and with the truststore's
// certificates, if there is one, in RootCAs.
func (s *Settings) open(log *slog.Logger) (current func() *tls.Config, err error) {
	own := *s // the caller may go on to change s
	policy, policyErr := s.policy(log)
	var (
		roots                   *reloader[*x509.CertPool]
		identities              *reloader[[]tls.Certificate]
		rootsErr, identitiesErr error
	)
	if s.truststore != "" {
		parse := func(contents [][]byte) (*x509.CertPool, error) { return own.parseTruststore(contents, log) }
		roots, rootsErr = newReloader(log, parse, storeFile{KeyTruststore, s.truststore})
	}
	if s.keystore != "" {
		files := []storeFile{{KeyKeystore, s.keystore}}
		if s.keystoreKey != "" {
			files = append(files, storeFile{KeyKeystoreKey, s.keystoreKey})
		}
		identities, identitiesErr = newReloader(log, own.parseKeystore, files...)
	}
	return func() *tls.Config {
		cfg := policy.Clone()
		if roots != nil {
			cfg.RootCAs = roots.get()
		}
		if identities != nil {
			cfg.Certificates = identities.get()
		}
		return cfg
	}, errors.Join(policyErr, rootsErr, identitiesErr)
}

// A storeFile is a path and the key that gave it.
type storeFile struct{ key, path string }

func (f storeFile) read() ([]byte, error) {
	var data []byte
	info, err := os.Stat(f.path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("not a regular file") // a pipe would block each handshake
	case info.Size() > maxStoreSize:
		err = fmt.Errorf("larger than the %d MiB limit", maxStoreSize>>20)
	default:
		data, err = os.ReadFile(f.path)
	}
	if err == nil {
		return data, nil
	}
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err // the message quotes the path already
	}
	return nil, &config.ConfigError{Key: f.key, Value: f.path, Err: err, Want: "a readable file"}
}

// A reloader is a value parsed from files that may be replaced at any time.
//
// It compares their contents, which costs little next to a handshake. Sizes and
// times would miss a renewal that keeps both.
type reloader[T any] struct {
	log   *slog.Logger
	files []storeFile
	parse func(contents [][]byte) (T, error)

	mu       sync.Mutex // guards the fields below
	value    T
	contents [][]byte  // as last parsed, even if that failed
	lastErr  string    // why value is out of date, as last logged
	retryAt  time.Time // when to parse the same contents again, after an error
}

func newReloader[T any](
	log *slog.Logger, parse func([][]byte) (T, error), files ...storeFile,
) (*reloader[T], error) {
	r := &reloader[T]{log: log, files: files, parse: parse}
	_, err := r.refresh()
	return r, err
}

// get returns the value of the newest contents that were valid.
func (r *reloader[T]) get() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	renewed, err := r.refresh()
	switch {
	case err != nil && err.Error() != r.lastErr:
		r.lastErr = err.Error()
		r.log.Warn("cannot use the changed TLS file; keeping the last good one", "error", err)
	case renewed:
		r.lastErr = ""
		r.log.Info("loaded a renewed TLS file", "key", r.files[0].key, "path", r.files[0].path)
	}
	return r.value
}

func (r *reloader[T]) refresh() (renewed bool, err error) {
	contents := make([][]byte, len(r.files))
	for i, f := range r.files {
		if contents[i], err = f.read(); err != nil {
			r.contents = nil
			return false, err
		}
	}
	if slices.EqualFunc(contents, r.contents, bytes.Equal) && (r.lastErr == "" || time.Now().Before(r.retryAt)) {
		return false, nil
	}
	r.contents, r.retryAt = contents, time.Now().Add(retryInterval)
	value, err := r.parse(contents)
	if err != nil {
		return false, err
	}
	r.value = value
	return true, nil
}
