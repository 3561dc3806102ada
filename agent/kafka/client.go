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

	"example.com/millrace/agent/component"
)

// checkInterval is how long a client may go without a response before it checks that a
// broker is reachable.
const checkInterval = time.Second

// A noBrokerError means that no broker is reachable, or that all of them reject the client.
type noBrokerError struct{ error }

func (e *noBrokerError) Unwrap() error { return e.error }

// noBroker returns a noBrokerError, with a summary and a next step.
func noBroker(servers []string, cause error) error {
	at := strings.Join(servers, ",")
	err := fmt.Errorf("no Kafka broker can be reached at %s: %w", at, cause)
	summary, nextStep := "no Kafka broker can be reached", "Start the brokers, or correct kafka.bootstrap.servers, and check the network to them."
	if problem := describeSettingsError(cause); problem != "" {
		err = fmt.Errorf("Kafka at %s %s: %w", at, problem, cause) //nolint:staticcheck // Kafka is a name
		summary, nextStep = "Kafka "+problem, "Check the security.protocol, ssl and sasl keys against the broker's listener."
	}
	return component.WithNextStep(component.WithSummary(&noBrokerError{err}, summary), nextStep)
}

// describeSettingsError describes a TLS or authentication error. It returns "" for any other
// error.
func describeSettingsError(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return "has a certificate that is not trusted"
	case errors.Is(err, kerr.IllegalSaslState):
		return "does not expect authentication; check the port and " + keyProtocol
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "rejected the credentials"
	case errors.Is(err, errNoTicket):
		return "requires Kerberos, and authentication failed"
	}
	return ""
}

// A client is a kgo.Client that closes without waiting, and can report why requests are not
// completing. The library itself retries an unreachable cluster forever and reports no
// error.
type client struct {
	*kgo.Client
	conn  *connection
	abort context.CancelFunc

	responded  atomic.Bool           // set by each response
	connectErr atomic.Pointer[error] // the latest connection error
	// throttledUntil is when the last throttling period imposed by a quota ends.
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
	// Bootstrap addresses have negative IDs. It is harmless if one of them is out of date.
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
	// A broker responds to these requests even if it then rejects the client.
	handshake := key == kmsg.ApiVersions.Int16() || key == kmsg.SASLHandshake.Int16() || key == kmsg.SASLAuthenticate.Int16()
	if err == nil && !handshake {
		c.responded.Store(true)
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

// close discards unsent records, and does not wait for the brokers.
func (c *client) close() {
	c.abort()
	c.CloseAllowingRebalance()
}

// describe returns the cluster's id and brokers, and the metadata of some topics.
func (c *client) describe(ctx context.Context, create bool, topics ...string) (*kmsg.MetadataResponse, error) {
	return c.requestMetadata(ctx, metadataRequest(create, topics))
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

// hedgeDelay is how long to wait for one broker before sending the request to the next as
// well.
const hedgeDelay = 250 * time.Millisecond

// requestMetadata returns the first successful response. It tries each broker once, and an
// unresponsive broker does not block the others.
func (c *client) requestMetadata(parent context.Context, req kmsg.MetadataRequest) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(parent, c.conn.requestTimeout)
	defer cancel()
	type response struct {
		resp *kmsg.MetadataResponse
		err  error
	}
	brokers := append(c.SeedBrokers(), c.DiscoveredBrokers()...)
	responses := make(chan response, len(brokers))
	var cause error
	for asked, failed := 0, 0; failed < len(brokers); {
		if asked < len(brokers) {
			broker, req := brokers[asked], req // copied, because the library sets its version
			c.conn.goroutines.Go(nil, func() {
				resp, err := req.RequestWith(ctx, broker)
				// A broker that is starting lists no brokers and no topics, so every topic
				// would look deleted.
				if err == nil && len(resp.Brokers) == 0 {
					err = errors.New("the broker is starting and has no cluster metadata yet")
				}
				responses <- response{resp, err}
			})
			asked++
		}
		select {
		case r := <-responses:
			if r.err == nil {
				return r.resp, nil
			}
			// Prefer a TLS or authentication error, which says more than a broker that is
			// down.
			failed++
			if ctx.Err() == nil && (cause == nil || describeSettingsError(r.err) != "") {
				cause = r.err
			}
		case <-time.After(hedgeDelay):
		case <-ctx.Done():
			failed = len(brokers)
		}
	}
	if err := context.Cause(parent); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	if cause == nil {
		cause = errors.New("request timed out")
	}
	return nil, noBroker(c.conn.servers, cause)
}

// checkReachable returns nil if a broker has responded since the last call, or responds now.
func (c *client) checkReachable(ctx context.Context) error {
	if c.responded.Swap(false) {
		return nil
	}
	_, err := c.describe(ctx, false)
	c.responded.Store(false)
	return err
}

// beforeDeadline returns a context for the final requests of a Close. It ends before ctx
// does, to leave time for closing the clients.
func beforeDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)*3/4)
	}
	return context.WithCancel(ctx)
}

// A millisCounter adds durations to one of Flume's millisecond counters, without losing
// fractions of a millisecond.
type millisCounter struct {
	total  atomic.Int64
	millis *atomic.Int64
}

func (m *millisCounter) add(d time.Duration) {
	after := time.Duration(m.total.Add(int64(d)))
	m.millis.Add(after.Milliseconds() - (after - d).Milliseconds())
}
