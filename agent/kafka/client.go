package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// checkInterval is how long the brokers may all be silent before one is asked.
const checkInterval = time.Second

// An unusableError means that not one broker can be used.
type unusableError struct {
	servers []string
	cause   error
}

func (e *unusableError) Error() string {
	at := strings.Join(e.servers, ",")
	if fault := settingsFault(e.cause); fault != "" {
		return fmt.Sprintf("Kafka at %s %s: %v", at, fault, e.cause)
	}
	return fmt.Sprintf("no Kafka broker can be reached at %s: %v", at, e.cause)
}

func (e *unusableError) Unwrap() error { return e.cause }

// settingsFault says what is wrong if err is about a broker that is up.
func settingsFault(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return "is not trusted"
	case errors.Is(err, kerr.IllegalSaslState):
		return "expects no authentication, so check the port and " + keyProtocol
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "refused the credentials"
	case errors.Is(err, errNoTicket):
		return "needs Kerberos authentication, which failed"
	}
	return ""
}

// A client is a kgo.Client that closes at once, and can say why it is stuck. The
// library itself retries a lost cluster for ever, in silence.
type client struct {
	*kgo.Client
	conn  *connection
	abort context.CancelFunc

	heard      atomic.Bool           // set by each answer
	connectErr atomic.Pointer[error] // the latest
	// throttledUntil is when the pauses that quotas have imposed are all over.
	throttledUntil atomic.Pointer[time.Time]
}

func (c *connection) newClient(more ...kgo.Opt) (*client, error) {
	ctx, abort := context.WithCancel(context.Background())
	cl := &client{conn: c, abort: abort}
	var err error
	cl.Client, err = kgo.NewClient(append(append(c.options(), more...), kgo.WithContext(ctx), kgo.WithHooks(cl))...)
	if err != nil {
		abort()
		return nil, err
	}
	return cl, nil
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (c *client) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	// A bootstrap address has a negative id. One that is out of date does no harm.
	if err == nil || errors.Is(err, context.Canceled) || broker.NodeID < 0 {
		return
	}
	c.conn.goroutines.Run(func() {
		err := fmt.Errorf("broker %s: %w", address(broker.Host, broker.Port), err)
		c.connectErr.Store(&err)
	})
}

// OnBrokerRead implements kgo.HookBrokerRead.
func (c *client) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	// A broker answers these even to a client that it will turn away.
	greeting := key == kmsg.ApiVersions.Int16() || key == kmsg.SASLHandshake.Int16() || key == kmsg.SASLAuthenticate.Int16()
	if err == nil && !greeting {
		c.heard.Store(true)
	}
}

// OnBrokerThrottle implements kgo.HookBrokerThrottle.
func (c *client) OnBrokerThrottle(_ kgo.BrokerMetadata, pause time.Duration, _ bool) {
	until := time.Now().Add(pause)
	for {
		known := c.throttledUntil.Load()
		if known != nil && known.After(until) || c.throttledUntil.CompareAndSwap(known, &until) {
			return
		}
	}
}

func (c *client) throttledSince(t time.Time) bool {
	until := c.throttledUntil.Load()
	return until != nil && until.After(t)
}

func address(host string, port int32) string { return net.JoinHostPort(host, fmt.Sprint(port)) }

// close drops whatever is unsent, and waits for no broker.
func (c *client) close() {
	c.abort()
	c.CloseAllowingRebalance()
}

// describe returns the cluster's id and brokers, and the metadata of some topics.
func (c *client) describe(ctx context.Context, create bool, topics ...string) (*kmsg.MetadataResponse, error) {
	return c.ask(ctx, metadataRequest(create, topics))
}

func (c *client) clusterID(ctx context.Context) (string, error) {
	resp, err := c.describe(ctx, false)
	if err != nil {
		return "", err
	}
	return clusterOf(resp), nil
}

func clusterOf(resp *kmsg.MetadataResponse) string {
	if resp.ClusterID == nil {
		return ""
	}
	return *resp.ClusterID
}

func metadataRequest(create bool, topics []string) kmsg.MetadataRequest {
	req := kmsg.NewMetadataRequest()
	req.AllowAutoTopicCreation = create
	req.Topics = make([]kmsg.MetadataRequestTopic, len(topics)) // nil would mean all
	for i := range topics {
		req.Topics[i].Topic = &topics[i]
	}
	return req
}

// headStart is how long one broker has to answer before the next is asked too.
const headStart = 250 * time.Millisecond

// ask returns the first answer from any broker. It tries each once, and a silent
// one does not hold up the others.
func (c *client) ask(parent context.Context, req kmsg.MetadataRequest) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(parent, c.conn.requestTimeout)
	defer cancel()
	type answer struct {
		resp *kmsg.MetadataResponse
		err  error
	}
	brokers := append(c.SeedBrokers(), c.DiscoveredBrokers()...)
	answers := make(chan answer, len(brokers))
	var cause error
	for asked, failed := 0, 0; failed < len(brokers); {
		if asked < len(brokers) {
			broker, req := brokers[asked], req // the library sets the version in it
			c.conn.goroutines.Go(nil, func() {
				resp, err := req.RequestWith(ctx, broker)
				// A broker that is starting knows no topics either, as if all had been deleted.
				if err == nil && len(resp.Brokers) == 0 {
					err = errors.New("the broker is starting and has no cluster metadata yet")
				}
				answers <- answer{resp, err}
			})
			asked++
		}
		select {
		case a := <-answers:
			if a.err == nil {
				return a.resp, nil
			}
			// One broker that is down must not hide why the others refuse.
			failed++
			if ctx.Err() == nil && (cause == nil || settingsFault(a.err) != "") {
				cause = a.err
			}
		case <-time.After(headStart):
		case <-ctx.Done():
			failed = len(brokers)
		}
	}
	if err := context.Cause(parent); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	if cause == nil {
		cause = errors.New("no response in time")
	}
	return nil, &unusableError{c.conn.servers, cause}
}

// checkReachable fails if no broker has answered since the last call, and none does now.
func (c *client) checkReachable(ctx context.Context) error {
	if c.heard.Swap(false) {
		return nil
	}
	_, err := c.describe(ctx, false)
	c.heard.Store(false)
	return err
}

// beforeDeadline returns a context for the last requests of a Close, which leaves it
// time to release everything.
func beforeDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)*3/4)
	}
	return context.WithCancel(ctx)
}

// A stopwatch sums durations into one of Flume's counters of milliseconds, without
// losing the fractions.
type stopwatch struct {
	total  atomic.Int64
	millis *atomic.Int64
}

func (s *stopwatch) add(d time.Duration) {
	after := time.Duration(s.total.Add(int64(d)))
	s.millis.Add(after.Milliseconds() - (after - d).Milliseconds())
}
