package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	hdfsclient "github.com/colinmarc/hdfs/v2"

	"example.com/millrace/agent/component"
)

const (
	// A client makes one call at a time, so a busy sink has several.
	maxSessions = 8
	// A client calls the NameNode every second, so an unused one is closed.
	sessionIdleTime = time.Minute
	// A client never renews its key for encrypted transfers, which lasts ten hours.
	maxSessionAge = time.Hour
)

// A session is one client of a cluster, with a login of its own. The client does not
// support contexts, so a call is interrupted by closing all the session's sockets.
type session struct {
	ctx     context.Context
	kill    context.CancelFunc
	started time.Time
	cluster *cluster

	connectOnce sync.Once
	connectErr  error
	client      *hdfsclient.Client
	logOut      func()
	defaults    fileDefaults
	// defaultPolicy is the storage policy of paths that have none.
	defaultPolicy uint32

	// The cluster's mutex guards these.
	calls, refs int // refs counts calls, open files and closing sockets
	retired     bool
	idle        *time.Timer
}

// do runs work on the least busy session.
func (c *cluster) do(ctx context.Context, work func(*session) error) error {
	s, err := c.acquire()
	if err != nil {
		return err
	}
	defer s.addRefs(-1, -1)
	return s.do(ctx, func() error {
		s.connectOnce.Do(func() {
			s.connectErr = errPanicked // unless openSession returns
			s.connectErr = c.openSession(s)
		})
		if s.connectErr != nil {
			s.kill()
			return s.connectErr
		}
		return work(s)
	})
}

// do runs work, and kills the session if ctx ends first.
func (s *session) do(ctx context.Context, work func() error) error {
	c := s.cluster
	defer context.AfterFunc(ctx, s.kill)()
	err := work()
	if err != nil && !isResponse(err) && !hdfsclient.IsErrWritePipelineFailed(err) {
		// A new session logs in again, and tries every NameNode without the client's backoff.
		c.mu.Lock()
		s.retired = true
		c.mu.Unlock()
	}
	return c.explain(err)
}

// isResponse reports whether err is a NameNode's response, so that the call's outcome is known.
func isResponse(err error) bool {
	_, remote := errors.AsType[remoteError](err)
	return remote || isAny(err, fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, errUnsupported, errReplaced, errPending, hdfsclient.ErrReplicating)
}

// explain adds what the client's errors leave out.
func (c *cluster) explain(err error) error {
	if remote, ok := errors.AsType[remoteError](err); ok {
		message, _, _ := strings.Cut(remote.Message(), "\n")
		return fmt.Errorf("%w: %s", err, message)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w for user %s", err, c.options.User)
	}
	if hdfsclient.IsErrWritePipelineFailed(err) && !errors.Is(err, errNoDataNodes) {
		return component.WithNextStep(component.WithSummary(err, "a write to a DataNode failed"), nextStepNoDataNodes)
	}
	return err
}

type remoteError interface {
	error
	hdfsclient.Error
}

func (c *cluster) acquire() (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.disconnected {
		return nil, net.ErrClosed
	}
	var best *session
	usable := 0
	for _, s := range c.sessions {
		if s.retired || s.ctx.Err() != nil || time.Since(s.started) > maxSessionAge {
			continue
		}
		usable++
		if best == nil || s.calls < best.calls {
			best = s
		}
	}
	if best == nil || best.calls > 0 && usable < maxSessions {
		best = c.newSession()
		c.sessions = append(c.sessions, best)
	}
	best.calls++
	best.refs++
	return best, nil
}

func (c *cluster) newSession() *session {
	s := &session{started: time.Now(), cluster: c, logOut: func() {}}
	s.ctx, s.kill = context.WithCancel(context.Background())
	s.idle = c.goroutines.AfterFunc(sessionIdleTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.closeIfUnused(s)
	})
	return s
}

// addRefs adjusts a session's counts. An unreferenced session is closed: at once if it
// has failed, and otherwise after sessionIdleTime.
func (s *session) addRefs(calls, refs int) {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	s.calls += calls
	s.refs += refs
	if s.retired || s.ctx.Err() != nil {
		c.closeIfUnused(s)
	} else {
		s.idle.Reset(sessionIdleTime)
	}
}

// closeIfUnused closes a session, unless it has references. The caller holds c.mu.
func (c *cluster) closeIfUnused(s *session) {
	at := slices.Index(c.sessions, s)
	if at < 0 || s.refs > 0 {
		return
	}
	c.sessions = slices.Delete(c.sessions, at, at+1)
	s.kill()
	s.idle.Stop()
	c.goroutines.Go(nil, func() { // the client's lease renewal may be waiting for a KDC
		if s.client != nil {
			_ = s.client.Close() // its socket is closed already
		}
		s.logOut()
	})
}

func (c *cluster) disconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disconnected = true
	for _, s := range slices.Clone(c.sessions) {
		s.kill()
		c.closeIfUnused(s)
	}
}

func (c *cluster) openSession(s *session) (err error) {
	options := c.options
	options.NamenodeDialFunc, options.DatanodeDialFunc = s.dial, s.dialDataNode
	first := int(c.first.Load())
	options.Addresses = slices.Concat(options.Addresses[first:], options.Addresses[:first])
	if c.login != nil {
		if options.KerberosClient, err = c.login.Connect(); err != nil {
			return err
		}
		s.logOut = options.KerberosClient.Destroy
		options.NamenodeDialFunc = s.protectedDialer(options.KerberosClient, c.rpcProtection)
		if c.proxyUser != "" {
			// The client gives this name as its effective user, while its tickets keep
			// the principal's. A NameNode takes that for impersonation, and checks it.
			options.KerberosClient.Credentials.SetUserName(c.proxyUser)
		}
	}
	var server hdfsclient.ServerDefaults
	if s.client, err = hdfsclient.NewClient(options); err == nil {
		server, err = s.client.ServerDefaults() // only an active NameNode responds
	}
	if err != nil {
		// Rotate, so that a NameNode that accepts connections but never responds is not always first.
		c.first.Store(int32((first + 1) % len(options.Addresses)))
		return c.explainRefusal(err)
	}
	s.defaults, s.defaultPolicy = c.defaults, uint32(server.PolicyId)
	s.defaults.replication = cmp.Or(s.defaults.replication, server.Replication)
	s.defaults.blockSize = cmp.Or(s.defaults.blockSize, server.BlockSize)
	return nil
}

// explainRefusal interprets the client's errors in connecting, which it reports only as
// text. A NameNode responds to the handshake only to refuse it. The client reports that
// as an unexpected sequence number, and discards the reason.
func (c *cluster) explainRefusal(err error) error {
	switch {
	case strings.HasSuffix(err.Error(), "EOF"):
		return fmt.Errorf("the server closed the connection; check that this is the NameNode's RPC port and not its web port: %w", err)
	case !strings.Contains(err.Error(), "unexpected sequence number"):
		return err
	case c.login == nil:
		return fmt.Errorf("the NameNode refused the user %s: if it uses Kerberos, set %s and %s", c.options.User, keyPrincipal, keyKeytab)
	case c.proxyUser != "":
		return fmt.Errorf("the NameNode does not let %s act as %s (%s): see hadoop.proxyuser in its core-site.xml", c.login, c.proxyUser, keyProxyUser)
	}
	return fmt.Errorf("the NameNode refused %s: see its log", c.login)
}
