package s3

import (
	"context"
	"crypto/md5" //nolint:gosec // S3's checksum, not a protection
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
)

// idMetadata names the metadata by which Create recognizes its own object.
const idMetadata = "millrace-id"

// Create stores a new object, which appears whole or not at all. It fails with
// fs.ErrExist if the key is taken. A store without conditional writes cannot tell, so
// keys should also be unlikely to repeat.
func (b *Bucket) Create(ctx context.Context, key string, content *io.SectionReader) error {
	const maxConflicts = 3
	id := rand.Text()
	store := b.putObject
	if content.Size() > b.partSize {
		store = b.putParts
	}
	for conflicts := 0; ; {
		var ifNoneMatch *string
		if !b.unconditional.Load() {
			ifNoneMatch = new("*")
		}
		err := store(ctx, key, content, map[string]string{idMetadata: id}, ifNoneMatch)
		switch status := statusOf(err); {
		case err == nil:
			return nil
		case status == http.StatusNotImplemented && ifNoneMatch != nil:
			// If another header is the cause, the condition must stay on.
			err = store(ctx, key, content, map[string]string{idMetadata: id}, nil)
			b.unconditional.Store(err == nil)
			return err
		case b.hasID(ctx, key, id):
			return nil // the response to an earlier attempt was lost
		case status == http.StatusPreconditionFailed:
			return fmt.Errorf("%w: %w", fs.ErrExist, err)
		case codeOf(err) == "ConditionalRequestConflict" && conflicts < maxConflicts:
			conflicts++
		default:
			return err
		}
	}
}

func (b *Bucket) putObject(ctx context.Context, key string, content *io.SectionReader, metadata map[string]string, ifNoneMatch *string) error {
	sum, err := md5Of(rewound(content))
	if err != nil {
		return err
	}
	return b.do(ctx, func(c *client) error {
		_, err := c.PutObject(ctx, &awss3.PutObjectInput{
			Bucket: &b.name, Key: &key, Body: rewound(content), ContentMD5: sum, IfNoneMatch: ifNoneMatch,
			Metadata: metadata, ACL: b.acl, StorageClass: b.storageClass,
			ServerSideEncryption: b.algorithm, SSEKMSKeyId: b.kmsKey,
			SSECustomerAlgorithm: b.customerAlgorithm, SSECustomerKey: b.customerKey, SSECustomerKeyMD5: b.customerMD5,
		})
		return err
	})
}

// hasID is false if it cannot tell, which costs a duplicate and loses nothing.
func (b *Bucket) hasID(ctx context.Context, key, id string) (found bool) {
	_ = b.do(ctx, func(c *client) error {
		head, err := c.HeadObject(ctx, &awss3.HeadObjectInput{
			Bucket: &b.name, Key: &key,
			SSECustomerAlgorithm: b.customerAlgorithm, SSECustomerKey: b.customerKey, SSECustomerKeyMD5: b.customerMD5,
		}, withAttempts(3))
		found = err == nil && head.Metadata[idMetadata] == id
		return err
	})
	return found
}

// rewound returns a reader of the same bytes with its own position.
func rewound(r *io.SectionReader) *io.SectionReader { return io.NewSectionReader(r.Outer()) }

func md5Of(r io.Reader) (*string, error) {
	hash := md5.New() //nolint:gosec // see the import
	_, err := io.Copy(hash, r)
	return new(base64.StdEncoding.EncodeToString(hash.Sum(nil))), err
}
