// Package s3test is an in-memory S3 with one bucket, for tests. It checks no signatures.
package s3test

import (
	"bytes"
	"crypto/md5" //nolint:gosec // S3's checksum
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Bucket is the name of a store's bucket.
const Bucket = "lake"

// Environment returns the variables that give static credentials, and keep the AWS SDK
// from using the host's files or the cloud's metadata address.
func Environment() map[string]string {
	variables := map[string]string{}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			variables[name] = ""
		}
	}
	maps.Copy(variables, map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "env-key", "AWS_SECRET_ACCESS_KEY": "env-secret",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
	})
	return variables
}

// Isolate sets the [Environment] for a test.
func Isolate(tb testing.TB) {
	tb.Helper()
	for name, value := range Environment() {
		tb.Setenv(name, value)
	}
}

// An Object is a stored object, with the headers of the request that began it.
type Object struct {
	Data   []byte
	Header http.Header
}

type upload struct {
	header http.Header
	parts  map[int][]byte
}

// A Fault may handle a request itself, pass it on to the store, or both.
type Fault func(w http.ResponseWriter, r *http.Request, store http.Handler)

// A Store is an [http.Handler] for path-style requests. The zero value is empty and ready.
type Store struct {
	mu      sync.Mutex
	objects map[string]Object
	uploads map[string]upload
	began   int
	fault   Fault
}

// Start isolates the test, and serves a new store on a loopback port.
func Start(tb testing.TB) (store *Store, endpoint string) {
	tb.Helper()
	Isolate(tb)
	store = new(Store)
	server := httptest.NewServer(store)
	tb.Cleanup(server.Close)
	return store, server.URL
}

// Inject sets the fault for later requests. nil removes it.
func (s *Store) Inject(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Objects returns the objects by key.
func (s *Store) Objects() map[string]Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.objects)
}

// Uploads counts the multipart uploads that are neither complete nor aborted.
func (s *Store) Uploads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.uploads)
}

// Refuse writes one of S3's error responses.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>refused</Message></Error>", code)
}

func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		Refuse(w, http.StatusBadRequest, "IncompleteBody")
		return
	}
	s.mu.Lock()
	fault := s.fault
	s.mu.Unlock()
	store := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, body) })
	if fault == nil {
		store(w, r)
	} else {
		fault(w, r, store)
	}
}

func (s *Store) serve(w http.ResponseWriter, r *http.Request, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects == nil {
		s.objects, s.uploads = map[string]Object{}, map[string]upload{}
	}
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	object, exists := s.objects[key]
	query, sum := r.URL.Query(), md5.Sum(body) //nolint:gosec // see the import
	switch {
	case bucket != Bucket:
		Refuse(w, http.StatusNotFound, "NoSuchBucket")
	case r.Method == http.MethodPut && r.Header.Get("Content-MD5") != base64.StdEncoding.EncodeToString(sum[:]):
		Refuse(w, http.StatusBadRequest, "BadDigest")
	case key == "":
		s.list(w, query.Get("prefix"))
	case query.Has("uploads"):
		s.began++
		s.uploads[strconv.Itoa(s.began)] = upload{r.Header.Clone(), map[int][]byte{}}
		fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%d</UploadId></InitiateMultipartUploadResult>", s.began)
	case query.Has("uploadId"):
		s.serveUpload(w, r, key, body)
	case r.Method == http.MethodPut:
		s.create(w, r, key, Object{body, r.Header.Clone()})
	case r.Method == http.MethodDelete:
		delete(s.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case !exists:
		Refuse(w, http.StatusNotFound, "NoSuchKey")
	default:
		for name, values := range object.Header {
			if strings.HasPrefix(name, "X-Amz-Meta-") {
				w.Header()[name] = values
			}
		}
		_, _ = w.Write(object.Data)
	}
}

func (s *Store) create(w http.ResponseWriter, r *http.Request, key string, object Object) bool {
	if _, exists := s.objects[key]; exists && r.Header.Get("If-None-Match") == "*" {
		Refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
		return false
	}
	s.objects[key] = object
	return true
}

func (s *Store) list(w io.Writer, prefix string) {
	fmt.Fprint(w, "<ListBucketResult>")
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if strings.HasPrefix(key, prefix) {
			fmt.Fprint(w, "<Contents><Key>")
			_ = xml.EscapeText(w, []byte(key))
			fmt.Fprint(w, "</Key></Contents>")
		}
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func (s *Store) serveUpload(w http.ResponseWriter, r *http.Request, key string, body []byte) {
	id := r.URL.Query().Get("uploadId")
	u, exists := s.uploads[id]
	switch {
	case !exists:
		Refuse(w, http.StatusNotFound, "NoSuchUpload")
	case r.Method == http.MethodPut:
		number, _ := strconv.Atoi(r.URL.Query().Get("partNumber"))
		u.parts[number] = body
		w.Header().Set("ETag", strconv.Quote(strconv.Itoa(number)))
	case r.Method == http.MethodDelete:
		delete(s.uploads, id)
		w.WriteHeader(http.StatusNoContent)
	default:
		var whole []byte
		for number := range bytes.Count(body, []byte("<Part>")) {
			whole = append(whole, u.parts[number+1]...)
		}
		if s.create(w, r, key, Object{whole, u.header}) {
			delete(s.uploads, id)
			fmt.Fprint(w, "<CompleteMultipartUploadResult><ETag>whole</ETag></CompleteMultipartUploadResult>")
		}
	}
}
