package s3

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/s3/s3test"
)

type texts = map[string]string

// pipes is a listener in memory, on which synctest's clock can advance.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }

func (pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p <- server
	return client, nil
}

type rig struct {
	*Bucket
	*s3test.Store
	t *testing.T
}

const testTimeout = 30 * time.Second

func withRig(t *testing.T, props texts, test func(rig)) {
	t.Helper()
	s3test.Isolate(t)
	synctest.Test(t, func(t *testing.T) {
		all := texts{keyEndpoint: "http://127.0.0.1:1"}
		maps.Copy(all, props)
		b, err := NewBucket(s3test.Bucket, &Settings{}, all, testTimeout)
		require.NoError(t, err)
		r, listener := rig{b, new(s3test.Store), t}, make(pipes)
		b.Dial, b.partSize = listener.dial, 8
		server := &http.Server{Handler: r.Store, ReadHeaderTimeout: time.Hour}
		go func() { _ = server.Serve(listener) }()
		synctest.Wait()
		defer server.Close()
		defer b.Disconnect()
		test(r)
	})
}

func (r rig) create(key, text string) error {
	return r.Create(r.t.Context(), key, io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))))
}

func (r rig) requireOnly(key, text string) {
	r.t.Helper()
	require.Len(r.t, r.Objects(), 1)
	require.Equal(r.t, text, string(r.Objects()[key].Data))
	require.Zero(r.t, r.Uploads())
}

// eachSize runs a test for an object in one request, and for one in parts.
func eachSize(t *testing.T, props texts, test func(r rig, text string)) {
	t.Helper()
	for name, text := range (texts{"small": "short", "in parts": "long enough for four parts"}) {
		t.Run(name, func(t *testing.T) {
			withRig(t, props, func(r rig) { test(r, text) })
		})
	}
}

func isCommit(r *http.Request) bool { return r.Header.Get("If-None-Match") != "" }

// times applies a fault to the first n requests that match.
func times(n int32, matches func(*http.Request) bool, fault s3test.Fault) s3test.Fault {
	var seen atomic.Int32
	return func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if matches(r) && seen.Add(1) <= n {
			fault(w, r, store)
		} else {
			store.ServeHTTP(w, r)
		}
	}
}

func refuse(status int, code string) s3test.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { s3test.Refuse(w, status, code) }
}

func TestAnObjectNeverReplacesAnother(t *testing.T) {
	const key = "a b/ü+%2F?#&.gz"
	eachSize(t, nil, func(r rig, text string) {
		require.NoError(r.t, r.create(key, text))
		require.ErrorIs(r.t, r.create(key, strings.ToUpper(text)), fs.ErrExist)
		r.requireOnly(key, text)

		keys, err := r.List(r.t.Context(), "a b/")
		require.NoError(r.t, err)
		require.Equal(r.t, []string{key}, keys)
		var got bytes.Buffer
		require.NoError(r.t, r.CopyTo(r.t.Context(), &got, key))
		require.Equal(r.t, text, got.String())
		require.NoError(r.t, r.Remove(r.t.Context(), key))
		require.ErrorIs(r.t, r.CopyTo(r.t.Context(), &got, key), fs.ErrNotExist)
	})
}

func TestTemporaryFaultsStoreTheObjectOnce(t *testing.T) {
	for name, fault := range map[string]s3test.Fault{
		"throttling":      refuse(http.StatusServiceUnavailable, "SlowDown"),
		"a rate limit":    refuse(http.StatusTooManyRequests, "TooManyRequests"),
		"a server error":  refuse(http.StatusInternalServerError, "InternalError"),
		"a conflict":      refuse(http.StatusConflict, "ConditionalRequestConflict"),
		"a lost request":  func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		"a hung response": func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() },
		"a lost response": func(_ http.ResponseWriter, r *http.Request, store http.Handler) {
			store.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachSize(t, nil, func(r rig, text string) {
				r.Inject(times(3, isCommit, fault))
				require.NoError(r.t, r.create("k", text))
				r.requireOnly("k", text)
			})
		})
	}
}

func TestAnErrorInASuccessfulResponseIsRetried(t *testing.T) {
	withRig(t, nil, func(r rig) {
		r.Inject(times(1, isCommit, refuse(http.StatusOK, "InternalError")))
		require.NoError(r.t, r.create("k", "more than one part"))
		r.requireOnly("k", "more than one part")
	})
}

func TestLastingThrottlingBacksOffAndFails(t *testing.T) {
	withRig(t, nil, func(r rig) {
		r.Inject(refuse(http.StatusServiceUnavailable, "SlowDown"))
		began := time.Now()
		require.Equal(r.t, "SlowDown", codeOf(r.create("k", "x")))
		require.WithinRange(r.t, time.Now(), began.Add(5*time.Second), began.Add(30*time.Second))
	})
}

func TestExpiredCredentialsAreReadAgain(t *testing.T) {
	eachSize(t, nil, func(r rig, text string) {
		file := filepath.Join(r.t.TempDir(), "credentials")
		issue := func(token string) {
			require.NoError(r.t, os.WriteFile(file, []byte("[default]\naws_access_key_id=a\naws_secret_access_key=b\naws_session_token="+token), 0o600))
		}
		r.t.Setenv("AWS_ACCESS_KEY_ID", "")
		r.t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
		issue("old")
		require.NoError(r.t, r.Connect(r.t.Context(), ""))
		isOld := func(r *http.Request) bool { return r.Header.Get("X-Amz-Security-Token") == "old" }
		r.Inject(times(100, isOld, refuse(http.StatusBadRequest, "ExpiredToken")))
		require.Equal(r.t, "ExpiredToken", codeOf(r.create("k", text)))
		issue("new")
		require.NoError(r.t, r.create("k", text))
		r.requireOnly("k", text)
	})
}

func TestASkewedClockIsCorrected(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		eachSize(t, nil, func(r rig, text string) {
			r.Inject(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
				now := time.Now().Add(skew)
				w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
				if signed, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")); now.Sub(signed).Abs() > 15*time.Minute {
					s3test.Refuse(w, http.StatusForbidden, "RequestTimeTooSkewed")
					return
				}
				store.ServeHTTP(w, r)
			})
			require.NoError(r.t, r.Connect(r.t.Context(), ""))
			require.NoError(r.t, r.create("k", text))
		})
	}
}

func TestTheRegionIsDiscovered(t *testing.T) {
	withRig(t, nil, func(r rig) {
		elsewhere := func(r *http.Request) bool { return !strings.Contains(r.Header.Get("Authorization"), "/eu-west-3/") }
		r.Inject(times(100, elsewhere, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-3")
			s3test.Refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
		}))
		require.NoError(r.t, r.Connect(r.t.Context(), ""))
		require.NoError(r.t, r.create("k", "x"))
	})
}

func TestConnectNeedsTheBucketButNoPermissionToList(t *testing.T) {
	withRig(t, nil, func(r rig) {
		r.name = "other"
		require.Equal(r.t, "NoSuchBucket", codeOf(r.Connect(r.t.Context(), "")))
		require.NotErrorIs(r.t, r.create("k", "x"), fs.ErrNotExist)
		r.Inject(refuse(http.StatusForbidden, "SignatureDoesNotMatch"))
		require.Error(r.t, r.Connect(r.t.Context(), ""))
		r.Inject(refuse(http.StatusForbidden, "AccessDenied"))
		require.NoError(r.t, r.Connect(r.t.Context(), ""))
		_, err := r.CheckWritable(r.t.Context(), "k")
		require.ErrorIs(r.t, err, fs.ErrPermission)
	})
}

func TestMissingCredentialsAreNamed(t *testing.T) {
	withRig(t, nil, func(r rig) {
		r.t.Setenv("AWS_ACCESS_KEY_ID", "") // and the metadata address stays disabled
		err := r.Connect(r.t.Context(), "")
		require.Error(r.t, err)
		require.True(r.t, isAboutCredentials(err), err)
	})
}

func TestAStoreWithoutConditionalWritesWorks(t *testing.T) {
	eachSize(t, nil, func(r rig, text string) {
		r.Inject(times(100, isCommit, refuse(http.StatusNotImplemented, "NotImplemented")))
		require.NoError(r.t, r.create("k", text))
		r.requireOnly("k", text)
	})
}

func TestAnAbandonedUploadIsAbortedOnceTheStoreIsBack(t *testing.T) {
	withRig(t, nil, func(r rig) {
		r.Inject(times(100, func(r *http.Request) bool { return r.URL.Query().Has("uploadId") }, refuse(http.StatusServiceUnavailable, "Down")))
		require.Error(r.t, r.create("k", "more than one part"))
		require.Equal(r.t, 1, r.Uploads())
		r.Inject(nil)
		require.NoError(r.t, r.Connect(r.t.Context(), ""))
		require.Zero(r.t, r.Uploads())
		require.Empty(r.t, r.Objects())
	})
}

func TestCheckWritableStoresNothing(t *testing.T) {
	withRig(t, texts{keyEncryption: "AES256"}, func(r rig) {
		note, err := r.CheckWritable(r.t.Context(), "k")
		require.NoError(r.t, err)
		require.Contains(r.t, note, keyEncryption, "this store does not confirm it")
		require.Zero(r.t, r.Uploads())
		require.Empty(r.t, r.Objects())
	})
}

func TestObjectsGetTheConfiguredHeaders(t *testing.T) {
	const sse, zeros = "X-Amz-Server-Side-Encryption", "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
	for _, tc := range []struct{ props, want texts }{
		{texts{prefix + "server-side-encryption-algorithm": "AES256"}, texts{sse: "AES256"}},
		{texts{keyEncryption: "sse-kms", keyEncryptionKey: "alias/logs"}, texts{sse: "aws:kms", sse + "-Aws-Kms-Key-Id": "alias/logs"}},
		{texts{keyEncryption: "SSE-C", keyEncryptionKey: zeros}, texts{sse + "-Customer-Key": zeros, sse + "-Customer-Key-Md5": "cLyPS3KoaSFGi/joRB3OUQ=="}},
		{
			texts{keyACL: "BucketOwnerFullControl", keyStorageClass: "intelligent_tiering"},
			texts{"X-Amz-Acl": "bucket-owner-full-control", "X-Amz-Storage-Class": "INTELLIGENT_TIERING"},
		},
	} {
		eachSize(t, tc.props, func(r rig, text string) {
			require.NoError(r.t, r.create("k", text))
			for name, want := range tc.want {
				require.Equal(r.t, want, r.Objects()["k"].Header.Get(name))
			}
		})
	}
}

func TestARoleIsAssumedWithTheAccessKey(t *testing.T) {
	store, endpoint := s3test.Start(t)
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "=own-key/") || r.FormValue("ExternalId") != "7" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprint(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role-key</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"+
			"<SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>")
	}))
	defer sts.Close()
	b, err := NewBucket(s3test.Bucket, &Settings{}, texts{
		keyEndpoint: endpoint, keySTSEndpoint: sts.URL, keyAccessKey: "own-key", keySecretKey: "s", keyRole: "arn:aws:iam::1:role/r", keyExternalID: "7",
	}, testTimeout)
	require.NoError(t, err)
	defer b.Disconnect()
	require.NoError(t, rig{b, store, t}.create("k", "x"))
	require.Contains(t, store.Objects()["k"].Header.Get("Authorization"), "=role-key/")
}
