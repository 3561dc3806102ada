//go:build interop || soak

// Package seaweed runs SeaweedFS, a real S3-compatible store, on loopback. It needs the
// program weed on the PATH.
package seaweed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/loopback"
)

// The store's one bucket, and the credentials that it requires.
const (
	Bucket    = "lake"
	AccessKey = "millrace"
	SecretKey = "throwaway"
)

const identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
	"credentials": [{"accessKey": "` + AccessKey + `", "secretKey": "` + SecretKey + `"}]}]}`

// A Store is a server with its data. Kill and Restart must not run at the same time.
type Store struct {
	// Endpoint is its URL, for path-style requests.
	Endpoint string

	dir    string
	args   []string
	cmd    *exec.Cmd
	client *s3.Client
}

// Start returns once a new store in dir takes objects. The caller must kill it.
func Start(ctx context.Context, dir string) (*Store, error) {
	flags := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	ports, err := loopback.FreePorts(len(flags))
	if err != nil {
		return nil, err
	}
	s := &Store{Endpoint: "http://127.0.0.1:" + ports[0], dir: dir, args: []string{
		"server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0",
		"-dir=.", "-s3.config=s3.json", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.max=100",
	}}
	for i, flag := range flags {
		s.args = append(s.args, "-"+flag+"="+ports[i])
	}
	s.client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
		HTTPClient:  &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}},
	})
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return nil, err
	}
	return s, s.Restart(ctx)
}

// Restart starts a store that was killed, and returns once it takes objects.
func (s *Store) Restart(ctx context.Context) error {
	log, err := os.Create(filepath.Join(s.dir, "weed.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	s.cmd = exec.Command("weed", s.args...)
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr, s.cmd.SysProcAttr = s.dir, log, log, agentproc.KillWithParent()
	if err := s.cmd.Start(); err != nil {
		return fmt.Errorf("%w; install seaweedfs from conda-forge", err)
	}
	probe := strings.Repeat("x", 1<<20) // too large to be kept with its metadata, so it needs a volume
	var last error
	err = agentproc.Poll(ctx, func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_, _ = s.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(Bucket)}) // it may exist
		_, last = s.client.PutObject(ctx, &s3.PutObjectInput{Bucket: aws.String(Bucket), Key: aws.String("ready"), Body: strings.NewReader(probe)})
		return last == nil, nil
	})
	if err != nil {
		s.Kill()
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w\n%s", errors.Join(err, last), text)
	}
	return nil
}

// Kill kills the store, and waits for it to exit.
func (s *Store) Kill() {
	if s.cmd.Process != nil {
		_ = s.cmd.Process.Kill() // it may have exited
		_ = s.cmd.Wait()
	}
}

// SinkKeys returns the keys with which an hdfs sink writes below path in the bucket.
func (s *Store) SinkKeys(path string) map[string]string {
	return map[string]string{
		"type": "hdfs", "hdfs.path": "s3a://" + Bucket + "/" + path,
		"fs.s3a.endpoint": s.Endpoint, "fs.s3a.access.key": AccessKey, "fs.s3a.secret.key": SecretKey,
	}
}

// List returns the sizes of the objects whose keys begin with prefix.
func (s *Store) List(ctx context.Context, prefix string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: aws.String(Bucket), Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			sizes[*object.Key] = *object.Size
		}
	}
	return sizes, nil
}

// CopyTo writes an object to w.
func (s *Store) CopyTo(ctx context.Context, w io.Writer, key string) error {
	object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: aws.String(Bucket), Key: &key})
	if err != nil {
		return err
	}
	defer object.Body.Close()
	_, err = io.Copy(w, object.Body)
	return err
}

// Uploads counts the multipart uploads that are neither complete nor aborted.
func (s *Store) Uploads(ctx context.Context) (int, error) {
	list, err := s.client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: aws.String(Bucket)})
	if err != nil {
		return 0, err
	}
	return len(list.Uploads), nil
}
