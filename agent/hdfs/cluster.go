package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"sync"
	"sync/atomic"
	"time"

	hdfsclient "github.com/colinmarc/hdfs/v2"

	"example.com/millrace/agent/component"
	"example.com/millrace/contrib/kerberos/krb5"
)

// A cluster is the file system of hdfs:// paths.
type cluster struct {
	options       hdfsclient.ClientOptions
	login         *krb5.Login // nil without Kerberos
	rpcProtection protection  // the minimum that a NameNode must offer
	proxyUser     string
	defaults      fileDefaults
	minReplicas   int
	goroutines    *component.Goroutines

	first atomic.Int32 // index of the NameNode that a new session tries first

	mu           sync.Mutex // guards the fields below
	sessions     []*session
	disconnected bool
}

func (c *cluster) connect(ctx context.Context) error {
	return c.do(ctx, func(*session) error { return nil })
}

func (c *cluster) stat(ctx context.Context, path string) (info fs.FileInfo, err error) {
	err = c.do(ctx, func(s *session) (err error) {
		info, err = s.client.Stat(path)
		return err
	})
	if errors.Is(err, fs.ErrPermission) { // the client discards the message that distinguishes the two causes
		err = fmt.Errorf("%w, or a directory in the path is a file", err)
	}
	return info, err
}

// read calls use with an open file. It takes a directory for a missing file.
func (c *cluster) read(ctx context.Context, path string, use func(*hdfsclient.FileReader) error) error {
	return c.do(ctx, func(s *session) error {
		file, err := s.client.Open(path)
		if err != nil {
			return err
		}
		defer func() {
			_ = file.SetDeadline(time.Now()) // or closing the socket would read the rest of the block
			_ = file.Close()
		}()
		if file.Stat().IsDir() {
			return fmt.Errorf("%s is a directory, so the %w", path, fs.ErrNotExist)
		}
		return use(file)
	})
}

func (c *cluster) readAt(ctx context.Context, path string, data []byte, offset int64) error {
	return c.read(ctx, path, func(file *hdfsclient.FileReader) error { return readFull(file, data, offset) })
}

// copyTo writes at most limit bytes of a file to w.
func (c *cluster) copyTo(ctx context.Context, w io.Writer, path string, limit int64) error {
	return c.read(ctx, path, func(file *hdfsclient.FileReader) error {
		_, err := io.Copy(w, io.LimitReader(file, limit))
		return err
	})
}

func (c *cluster) list(ctx context.Context, dir string) (paths []string, err error) {
	err = c.do(ctx, func(s *session) error {
		entries, err := s.client.ReadDir(dir)
		for _, info := range entries {
			paths = append(paths, path.Join(dir, info.Name()))
		}
		return err
	})
	return paths, err
}

func (c *cluster) checkWritable(ctx context.Context, dir string) (note string, err error) {
	info, err := c.stat(ctx, dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && dir != "/":
		return c.checkWritable(ctx, path.Dir(dir))
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is not a directory", dir)
	}
	if err := c.checkPermission(ctx, dir); err != nil {
		return "", err
	}
	err = c.do(ctx, func(s *session) (err error) {
		status := statusOf(info)
		note, err = checkEncryptionZone(s.client, dir, status)
		return errors.Join(err, checkReplicated(dir, status), checkStoragePolicy(dir, status, s.defaultPolicy))
	})
	return note, err
}

func (c *cluster) checkPermission(ctx context.Context, dir string) error {
	// The client has no access check, and the mode bits show neither group membership nor
	// ACLs. So this tries a truncate: the NameNode checks write permission before it
	// notices that dir is not a file. Truncating to the maximum length can change nothing.
	return c.do(ctx, func(s *session) error {
		_, err := s.client.Truncate(dir, math.MaxInt64)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			failed.Op = "write in"
		}
		return err
	})
}

func (c *cluster) makeDir(ctx context.Context, dir string) error {
	return c.do(ctx, func(s *session) error { return s.client.MkdirAll(dir, 0o777&^s.defaults.umask) })
}

func (c *cluster) create(ctx context.Context, file string) (out output, err error) {
	err = c.do(ctx, func(s *session) error {
		writer, err := s.client.CreateFile(file, s.defaults.replication, s.defaults.blockSize, 0o666&^s.defaults.umask)
		err = explainKeyError(path.Dir(file), err)
		if err != nil && !isResponse(err) {
			return fmt.Errorf("%w: %w", errInDoubt, err)
		}
		if err == nil {
			s.addRefs(0, 1)
			out = &clusterFile{session: s, path: file, writer: writer}
		}
		return err
	})
	return out, err
}

func (c *cluster) recoverLease(ctx context.Context, path string) error {
	return c.do(ctx, func(s *session) error { return s.recoverLease(path) })
}

func (s *session) recoverLease(path string) error {
	done, err := s.client.RecoverLease(path)
	if exceptionOf(err) == "AlreadyBeingCreatedException" { // DataNodes have yet to report a block
		return errPending
	}
	return pendingUnless(done, err)
}

// closeIfExpired tries a truncate, since recoverLease would take the lease from a live writer.
// The NameNode first recovers a lease that has not been renewed for a minute, and only then
// refuses the length.
func (c *cluster) closeIfExpired(ctx context.Context, path string) error {
	err := c.do(ctx, func(s *session) error {
		_, err := s.client.Truncate(path, math.MaxInt64)
		return err
	})
	if errors.Is(err, fs.ErrInvalid) { // the client's name for HadoopIllegalArgumentException
		return nil
	}
	switch exceptionOf(err) {
	case "AlreadyBeingCreatedException":
		return errLeaseHeld
	case "RecoveryInProgressException":
		return errPending
	}
	return err
}

func (c *cluster) truncate(ctx context.Context, path string, size int64) error {
	return c.do(ctx, func(s *session) error { return pendingUnless(s.client.Truncate(path, size)) })
}

// pendingUnless returns errPending for an operation that the cluster completes in the background.
func pendingUnless(done bool, err error) error {
	if err == nil && !done {
		return errPending
	}
	return err
}

func (c *cluster) rename(ctx context.Context, from, to string) error {
	return c.do(ctx, func(s *session) error { return s.client.Rename(from, to) })
}

func (c *cluster) remove(ctx context.Context, path string) error {
	return c.do(ctx, func(s *session) error { return s.client.Remove(path) })
}
