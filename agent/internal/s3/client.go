package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"example.com/millrace/internal/pace"
)

const (
	// A request is retried for about 15 seconds, since its failure makes the sink write all
	// of its open files again.
	maxAttempts     = 8
	firstRetryDelay = 150 * time.Millisecond
	maxRetryDelay   = 4 * time.Second

	dialTimeout   = 5 * time.Second
	renewalMargin = time.Minute
)

// A client has one set of connections and one source of credentials.
type client struct {
	*awss3.Client
	http *http.Client
}

// do runs a request. If the credentials have expired or the bucket is in another region,
// it runs the request once more on a new client, which reads AWS's files again.
func (b *Bucket) do(ctx context.Context, request func(*client) error) error {
	c, err := b.currentClient(ctx)
	if err != nil {
		return err
	}
	err = request(c)
	dropped := b.dropIfOutdated(c, err)
	if dropped {
		if c, err = b.currentClient(ctx); err != nil {
			return err
		}
		err = request(c)
	}
	return explain(err)
}

// dropIfOutdated drops c if err shows that a new client could do better.
func (b *Bucket) dropIfOutdated(c *client, err error) bool {
	var region string
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && statusOf(err) != 0 {
		region = response.Response.Header.Get("X-Amz-Bucket-Region")
	}
	moved := region != "" && region != c.Options().Region && (statusOf(err) == http.StatusMovedPermanently || statusOf(err) == http.StatusBadRequest)
	if !moved && !isStaleCredentials(err) {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if moved {
		b.foundRegion = region
	}
	if b.client == c {
		b.client = nil
		c.http.CloseIdleConnections()
	}
	return true
}

func (b *Bucket) currentClient(ctx context.Context) (c *client, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client == nil {
		b.client, err = b.newClient(ctx, cmp.Or(b.foundRegion, b.region))
	}
	return b.client, err
}

// newClient reads files, but makes no request.
func (b *Bucket) newClient(ctx context.Context, region string) (*client, error) {
	cfg, err := awsconfig.LoadDefaultConfig(ctx,
		awsconfig.WithRegion(region), awsconfig.WithDefaultRegion("us-east-1"),
		awsconfig.WithCredentialsProvider(b.credentials), awsconfig.WithCredentialsCacheOptions(renewEarly),
		awsconfig.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(max(0, b.timeout))), awsconfig.WithLogger(logging.Nop{}),
		// Many compatible stores refuse the newer checksums. Every store checks Content-MD5.
		awsconfig.WithRequestChecksumCalculation(aws.RequestChecksumCalculationWhenRequired),
		awsconfig.WithResponseChecksumValidation(aws.ResponseChecksumValidationWhenRequired),
	)
	if err != nil {
		return nil, fmt.Errorf("cannot read AWS's configuration: %w", err)
	}
	b.assumeRole(&cfg)

	transport := cfg.HTTPClient.(*awshttp.BuildableClient).GetTransport() // it has AWS_CA_BUNDLE
	transport.DialContext, transport.DisableCompression = b.dialWithTimeout, true
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	c := &client{http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.Client = awss3.NewFromConfig(cfg, func(o *awss3.Options) {
		o.BaseEndpoint = cmp.Or(optional(b.endpoint), o.BaseEndpoint)
		o.UsePathStyle, o.HTTPClient, o.Retryer = b.pathStyle, c.http, newRetryer()
	})
	return c, nil
}

// newRetryer retries throttling, server and network errors, and, with a corrected clock,
// a request that was refused for its time.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = maxAttempts, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (delay time.Duration, _ error) {
			delays := pace.Jittered(firstRetryDelay, maxRetryDelay)
			for range max(attempt, 1) {
				delay = delays.NextBackOff()
			}
			return delay, nil
		})
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			switch {
			case isStaleCredentials(err):
				return aws.FalseTernary // do handles it
			case statusOf(err) == http.StatusTooManyRequests:
				return aws.TrueTernary // the SDK knows only AWS's own codes for throttling
			}
			return aws.UnknownTernary
		})}, o.Retryables...)
	})
}

func withAttempts(n int) func(*awss3.Options) {
	return func(o *awss3.Options) { o.Retryer = retry.AddWithMaxAttempts(o.Retryer, n) }
}

func (b *Bucket) dialWithTimeout(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := b.Dial(ctx, network, address)
	if err != nil || b.timeout <= 0 {
		return conn, err
	}
	return &progressConn{conn, b.timeout}, nil
}

// A progressConn fails once nothing has moved in either direction for its timeout. So a
// large object on a slow link has all the time that it needs.
type progressConn struct {
	net.Conn
	timeout time.Duration
}

func (c *progressConn) Read(p []byte) (int, error) {
	c.extend()
	return c.Conn.Read(p)
}

func (c *progressConn) Write(p []byte) (int, error) {
	c.extend()
	return c.Conn.Write(p)
}

func (c *progressConn) extend() {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // fails only on a closed socket
}
