package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	maxParts = 10_000
	// abortTimeout is short, because an abort may follow the end of its context.
	abortTimeout = time.Second
	maxAbandoned = 1000
)

// An upload is a multipart upload that has begun.
type upload struct{ key, id string }

func (b *Bucket) putParts(ctx context.Context, key string, content *io.SectionReader, metadata map[string]string, ifNoneMatch *string) error {
	u, _, err := b.begin(ctx, key, metadata)
	if err != nil {
		return err
	}
	parts, err := b.uploadParts(ctx, u, content)
	if err == nil {
		err = b.do(ctx, func(c *client) error {
			_, err := c.CompleteMultipartUpload(ctx, &awss3.CompleteMultipartUploadInput{
				Bucket: &b.name, Key: &key, UploadId: &u.id, IfNoneMatch: ifNoneMatch,
				MultipartUpload:      &types.CompletedMultipartUpload{Parts: parts},
				SSECustomerAlgorithm: b.customerAlgorithm, SSECustomerKey: b.customerKey, SSECustomerKeyMD5: b.customerMD5,
			})
			return err
		})
	}
	if err != nil {
		_ = b.abort(ctx, u) // the next Connect tries again
	}
	return err
}

// begin also reports whether the store says that it will encrypt the object.
func (b *Bucket) begin(ctx context.Context, key string, metadata map[string]string) (u upload, encrypted bool, err error) {
	err = b.do(ctx, func(c *client) error {
		began, err := c.CreateMultipartUpload(ctx, &awss3.CreateMultipartUploadInput{
			Bucket: &b.name, Key: &key, Metadata: metadata, ACL: b.acl, StorageClass: b.storageClass,
			ServerSideEncryption: b.algorithm, SSEKMSKeyId: b.kmsKey,
			SSECustomerAlgorithm: b.customerAlgorithm, SSECustomerKey: b.customerKey, SSECustomerKeyMD5: b.customerMD5,
		})
		if err == nil {
			u, encrypted = upload{key, aws.ToString(began.UploadId)}, began.ServerSideEncryption != "" || began.SSECustomerAlgorithm != nil
		}
		return err
	})
	return u, encrypted, err
}

func (b *Bucket) uploadParts(ctx context.Context, u upload, content *io.SectionReader) (parts []types.CompletedPart, err error) {
	size := max(b.partSize, content.Size()/maxParts+1)
	for offset := int64(0); offset < content.Size(); offset += size {
		part := io.NewSectionReader(content, offset, min(size, content.Size()-offset))
		sum, err := md5Of(rewound(part))
		if err != nil {
			return nil, err
		}
		number := int32(len(parts) + 1)
		err = b.do(ctx, func(c *client) error {
			stored, err := c.UploadPart(ctx, &awss3.UploadPartInput{
				Bucket: &b.name, Key: &u.key, UploadId: &u.id, PartNumber: &number, Body: rewound(part), ContentMD5: sum,
				SSECustomerAlgorithm: b.customerAlgorithm, SSECustomerKey: b.customerKey, SSECustomerKeyMD5: b.customerMD5,
			})
			if err == nil {
				parts = append(parts, types.CompletedPart{PartNumber: &number, ETag: stored.ETag})
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// abort frees an upload's parts. If the store cannot be reached, it remembers the upload.
func (b *Bucket) abort(ctx context.Context, u upload) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	err := b.do(ctx, func(c *client) error {
		_, err := c.AbortMultipartUpload(ctx, &awss3.AbortMultipartUploadInput{Bucket: &b.name, Key: &u.key, UploadId: &u.id})
		return err
	})
	if err == nil || codeOf(err) == "NoSuchUpload" {
		return nil
	}
	if !errors.Is(err, fs.ErrPermission) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.abandoned = append(b.abandoned[max(0, len(b.abandoned)+1-maxAbandoned):], u)
	}
	return err
}

// abortAbandoned stops at the first failure.
func (b *Bucket) abortAbandoned(ctx context.Context) {
	for ctx.Err() == nil {
		b.mu.Lock()
		if len(b.abandoned) == 0 {
			b.mu.Unlock()
			return
		}
		u := b.abandoned[0]
		b.abandoned = b.abandoned[1:]
		b.mu.Unlock()
		if err := b.abort(ctx, u); err != nil {
			return
		}
	}
}

// CheckWritable begins an upload and aborts it. That tries the permission, the ACL and the
// encryption settings, and stores nothing. The note says what else the user should know.
func (b *Bucket) CheckWritable(ctx context.Context, key string) (note string, err error) {
	u, encrypted, err := b.begin(ctx, key, nil)
	if err != nil {
		return "", err
	}
	if err := b.abort(ctx, u); err != nil {
		return fmt.Sprint("uploads cannot be aborted, so allow s3:AbortMultipartUpload: ", err), nil
	}
	if !encrypted && (b.algorithm != "" || b.customerKey != nil) {
		return "the store did not confirm that it honours " + keyEncryption, nil
	}
	return "", nil
}
