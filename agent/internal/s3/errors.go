package s3

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"example.com/millrace/agent/component"
)

func codeOf(err error) string {
	if response, ok := errors.AsType[smithy.APIError](err); ok {
		return response.ErrorCode()
	}
	return ""
}

// statusOf returns 0 if there was no response.
func statusOf(err error) int {
	if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failure.Response != nil && failure.Response.Response != nil {
		return failure.Response.StatusCode
	}
	return 0
}

// isStaleCredentials includes a key that has been replaced in a credentials file.
func isStaleCredentials(err error) bool {
	switch codeOf(err) {
	case "ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId":
		return true
	}
	return false
}

// isAboutCredentials reports whether the request was never sent, for lack of credentials.
// The SDK has no type for that.
func isAboutCredentials(err error) bool { return strings.Contains(err.Error(), "get identity:") }

// A shortError leaves the SDK's layers out of an error's text.
type shortError struct {
	error
	text string
}

func (e *shortError) Error() string { return e.text }

func (e *shortError) Unwrap() error { return e.error }

func shorten(err error) error {
	if isAboutCredentials(err) {
		return err // the layers say which provider failed
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		text := fmt.Sprintf("status %d, %s: %s", statusOf(err), refusal.ErrorCode(), refusal.ErrorMessage())
		return &shortError{err, strings.TrimSuffix(text, ": ")}
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return &shortError{err, failure.Err.Error()}
	}
	return err
}

// explain adds a summary and a next step, and the matching error of package fs.
func explain(err error) error {
	if err == nil {
		return nil
	}
	err = shorten(err)
	advise := func(summary, nextStep string) error {
		return component.WithNextStep(component.WithSummary(err, summary), nextStep)
	}
	switch code := codeOf(err); {
	case isAboutCredentials(err):
		return advise("no credentials for S3", "Set "+keyAccessKey+" and "+keySecretKey+", or give the agent a role that it may assume.")
	case code == "NoSuchBucket":
		err = fmt.Errorf("the bucket does not exist: %w", err)
		return advise("the bucket does not exist", "Create the bucket, or correct hdfs.path and "+keyEndpoint+".")
	case code == "NoSuchKey":
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	case code == "AccessDenied":
		err = fmt.Errorf("%w: %w", fs.ErrPermission, err)
		return advise("access denied", "Allow s3:PutObject under the path, and check whether the bucket's policy requires "+keyEncryption+".")
	case code == "InvalidAccessKeyId" || code == "SignatureDoesNotMatch":
		return advise("the store refuses the credentials", "Check "+keyAccessKey+" and "+keySecretKey+", or AWS's environment variables.")
	case isStaleCredentials(err):
		return advise("the credentials have expired", "Renew the session token, or use a role, whose credentials renew themselves.")
	case code == "RequestTimeTooSkewed":
		return advise("this host's clock is wrong", "Synchronize the clock with NTP.")
	case code == "SlowDown" || statusOf(err) == http.StatusTooManyRequests:
		return advise("the store is throttling requests", "Write fewer and larger objects: raise hdfs.rollInterval and hdfs.rollSize, and set hdfs.rollCount to 0.")
	case code == "PermanentRedirect" || code == "AuthorizationHeaderMalformed":
		return advise("the bucket is in another region", "Correct "+keyRegion+" and "+keyEndpoint+".")
	case statusOf(err) != 0:
		return component.WithSummary(err, fmt.Sprintf("the store responded with status %d", statusOf(err)))
	}
	return err
}
