// Package s3 stores whole objects in Amazon S3 or a compatible store, with the settings of
// Hadoop's S3A connector. Start with [NewBucket].
//
// Errors wrap fs.ErrExist, fs.ErrNotExist and fs.ErrPermission as a file system's do. A
// missing bucket is none of those.
package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
)

// MaxKeyBytes is the longest name of an object.
const MaxKeyBytes = 1024

// A Bucket connects when it is first used. It is safe for concurrent use.
type Bucket struct {
	// Dial makes the connections to the store. It may be replaced before the first request.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	name string
	options
	timeout time.Duration

	// unconditional is set once the store has said that it lacks conditional writes.
	unconditional atomic.Bool

	mu          sync.Mutex // guards the fields below
	client      *client
	foundRegion string
	abandoned   []upload // whose abort has failed
}

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,254}$`)

// IsBucketName allows more than AWS does for a new bucket, as old buckets and other stores do.
func IsBucketName(text string) bool { return bucketName.MatchString(text) }

// NewBucket checks the settings, which win over the properties of Hadoop's XML files. A
// request fails when it makes no progress for timeout, if that is positive.
func NewBucket(name string, settings *Settings, hadoop map[string]string, timeout time.Duration) (*Bucket, error) {
	options, err := parseOptions(settings.merge(hadoop, name))
	if err != nil {
		return nil, err
	}
	return &Bucket{Dial: (&net.Dialer{Timeout: dialTimeout}).DialContext, name: name, options: options, timeout: timeout}, nil
}

// Connect checks that the store is up, has the bucket and knows the credentials. It does
// not retry for long, so that a sink group can move on.
func (b *Bucket) Connect(ctx context.Context, keyPrefix string) error {
	err := b.do(ctx, func(c *client) error {
		_, err := c.ListObjectsV2(ctx, &awss3.ListObjectsV2Input{Bucket: &b.name, Prefix: &keyPrefix, MaxKeys: aws.Int32(1)}, withAttempts(2))
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrPermission) { // writing needs no permission to list
		return err
	}
	b.abortAbandoned(ctx)
	return nil
}

// Disconnect closes the idle connections. A later request reads AWS's files again.
func (b *Bucket) Disconnect() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client != nil {
		b.client.http.CloseIdleConnections()
		b.client = nil
	}
}

// List returns the keys that begin with keyPrefix.
func (b *Bucket) List(ctx context.Context, keyPrefix string) (keys []string, err error) {
	err = b.do(ctx, func(c *client) error {
		keys = nil
		for pages := awss3.NewListObjectsV2Paginator(c, &awss3.ListObjectsV2Input{Bucket: &b.name, Prefix: &keyPrefix}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx, withAttempts(3))
			if err != nil {
				return err
			}
			for _, object := range page.Contents {
				keys = append(keys, aws.ToString(object.Key))
			}
		}
		return nil
	})
	return keys, err
}

// CopyTo writes an object to w.
func (b *Bucket) CopyTo(ctx context.Context, w io.Writer, key string) error {
	return b.do(ctx, func(c *client) error {
		object, err := c.GetObject(ctx, &awss3.GetObjectInput{
			Bucket: &b.name, Key: &key,
			SSECustomerAlgorithm: b.customerAlgorithm, SSECustomerKey: b.customerKey, SSECustomerKeyMD5: b.customerMD5,
		})
		if err != nil {
			return err
		}
		defer object.Body.Close()
		_, err = io.Copy(w, object.Body)
		return err
	})
}

// Remove deletes an object, if it exists.
func (b *Bucket) Remove(ctx context.Context, key string) error {
	return b.do(ctx, func(c *client) error {
		_, err := c.DeleteObject(ctx, &awss3.DeleteObjectInput{Bucket: &b.name, Key: &key})
		return err
	})
}
