package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/s3"
	"example.com/millrace/config"
)

// An object's number is a file's, followed by this many random digits. Agents share
// directories, and some stores ignore the condition that protects an existing object.
const (
	randomDigits = 6
	randomRange  = 1_000_000
)

func isObjectScheme(scheme string) bool { return scheme == "s3a" || scheme == "s3" || scheme == "s3n" }

func objectLocation(scheme, bucket, path string) (location, error) {
	switch {
	case strings.ContainsAny(bucket, ":@"):
		return location{}, errors.New("the URL cannot include credentials or a port: set fs.s3a.access.key, fs.s3a.secret.key and fs.s3a.endpoint")
	case !s3.IsBucketName(bucket):
		return location{}, errors.New("the path must begin with a bucket's name, with no escape sequences, as in s3a://bucket/logs")
	}
	const longest = s3.MaxKeyBytes - randomDigits
	return location{
		root: scheme + "://" + bucket, bucket: bucket, pattern: "/" + strings.TrimPrefix(path, "/"),
		limits: pathLimits{nameBytes: longest, pathBytes: longest, depth: longest, illegal: "\x00"},
	}, nil
}

func (s *sink) configureObjects(setup *component.Setup, loc location) error {
	if loc.bucket == "" {
		if key := s.s3Settings.AnyKey(); key != "" {
			return &config.ConfigError{Key: key, Err: errors.New("applies only to S3"), Want: keyPath + " = s3a://BUCKET/..."}
		}
		return nil
	}
	conf, err := s.loadConf()
	if err != nil {
		return &config.ConfigError{Key: keyPath, Err: err}
	}
	if s.proxyUser != "" {
		return &config.ConfigError{Key: keyProxyUser, Err: errors.New("objects cannot be written as another user"), Want: "fs.s3a.assumed.role.arn"}
	}
	if s.principal+s.keytab != "" {
		setup.Warn(keyPrincipal, "has no effect on S3")
	}
	bucket, err := s3.NewBucket(loc.bucket, &s.s3Settings, conf, s.callTimeout)
	s.objects, s.wholeFiles = &objectStore{bucket: bucket, sink: s}, true
	return err
}

// An objectStore is the [destination] of s3a:// paths.
type objectStore struct {
	bucket *s3.Bucket
	sink   *sink
}

func objectKey(path string) string { return strings.TrimPrefix(path, "/") }

func (o *objectStore) connect(ctx context.Context) error {
	if err := o.bucket.Connect(ctx, objectKey(o.sink.naming.fixedPrefix())); err != nil {
		o.bucket.Disconnect()
		o.sink.counts.Failed.Add(1)
		return fmt.Errorf("cannot reach %s: %w", o.sink.root, err)
	}
	return nil
}

func (o *objectStore) put(ctx context.Context, names *series, content *io.SectionReader) error {
	s := o.sink
	s.counts.Created.Add(1)
	defer s.counts.Closed.Add(1)
	for taken := 0; ; taken++ {
		_, path := names.names(names.next()*randomRange + rand.Int64N(randomRange))
		err := o.bucket.Create(ctx, objectKey(path), content)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, fs.ErrExist) && taken < maxTakenNames:
			continue
		case errors.Is(err, fs.ErrPermission) && names.isChosenByEvent(""):
			err = fmt.Errorf("%w: %w", errPathRefused, err)
		}
		s.counts.Failed.Add(1)
		return fmt.Errorf("cannot write %s%s: %w", s.root, path, err)
	}
}

func (o *objectStore) close(context.Context) error {
	o.bucket.Disconnect()
	return nil
}
