package serializer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/avrofile"
	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/wire"
)

const (
	keySchemaURL   = "schemaURL"
	keyAllowedURLs = "allowedSchemaURLs"

	// loadTimeout also bounds how long a load can delay the sink's stop.
	loadTimeout  = 5 * time.Second
	maxRedirects = 5
	// maxPathLength bounds what a header adds to an allowed directory. A server may
	// always respond to a longer name with a 5xx, which would be retried for ever.
	maxPathLength = 255
)

// schemaLocations are the URLs from which schemas may be read.
type schemaLocations struct {
	defaultURL string
	allowed    []string
	openURL    func(context.Context, *url.URL) (io.ReadCloser, error)
}

func (l *schemaLocations) keys() []config.Key {
	return []config.Key{
		config.String(&l.defaultURL, keySchemaURL, "The URL of the schema for events whose headers name none."),
		config.List(&l.allowed, keyAllowedURLs, "The URLs that the header `"+headerSchemaURL+"` may name, besides `"+keySchemaURL+
			"`. One that ends in `/` allows everything below it."),
	}
}

func (l *schemaLocations) configure(setup *component.Setup) error {
	l.openURL = setup.OpenURL
	var errs []error
	if l.defaultURL != "" {
		errs = append(errs, l.check(keySchemaURL, l.defaultURL))
	}
	for _, location := range l.allowed {
		errs = append(errs, l.check(keyAllowedURLs, location))
	}
	return errors.Join(errs...)
}

func (l *schemaLocations) check(key, location string) error {
	u, err := url.Parse(location)
	valid := "a URL that begins with file:/, http://, https:// or hdfs://"
	switch {
	case err != nil:
	case u.Scheme == "http" || u.Scheme == "https":
		if u.Host != "" {
			return nil
		}
	case u.Scheme == "file":
		if (u.Host == "" || u.Host == "localhost") && (u.Path != "" || u.Opaque != "" && key == keySchemaURL) {
			return nil
		}
	case u.Scheme == "hdfs" && l.openURL == nil:
		valid = "a file:, http: or https: URL, since only the HDFS sink can read from HDFS"
	case u.Scheme == "hdfs" && u.Path != "":
		return nil
	}
	return &config.ConfigError{Key: key, Value: withoutSecrets(location), Want: valid}
}

// permits reports whether an event may name location. Below an allowed directory it
// accepts only plain names, which every server interprets in the same way.
func (l *schemaLocations) permits(location string) bool {
	return l.isConfigured(location) || slices.ContainsFunc(l.allowed, func(directory string) bool {
		rest, below := strings.CutPrefix(location, directory)
		return below && strings.HasSuffix(directory, "/") && isPlainPath(rest)
	})
}

// isConfigured reports whether the configuration itself gives location as a schema's.
func (l *schemaLocations) isConfigured(location string) bool {
	return location == l.defaultURL && location != "" || slices.Contains(l.allowed, location) && !strings.HasSuffix(location, "/")
}

func isPlainPath(p string) bool {
	if len(p) > maxPathLength || !utf8.ValidString(p) {
		return false
	}
	for name := range strings.SplitSeq(p, "/") {
		if strings.Trim(name, ".") == "" || strings.ContainsFunc(name, func(r rune) bool {
			return r <= ' ' || r == 0x7f || strings.ContainsRune(`%?#;:\`, r)
		}) {
			return false
		}
	}
	return true
}

// A noSchemaError means that a location definitely has no valid schema, as opposed to
// being unreachable.
type noSchemaError struct{ error }

func meansNoSchema(err error) bool {
	_, isNoSchema := errors.AsType[noSchemaError](err)
	return isNoSchema || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// load reads a permitted location. A schema that is missing or wrong is the
// event's fault only if the location comes from the event and not from the configuration.
func (l *schemaLocations) load(location string) (*avrofile.Schema, error) {
	schema, err := l.read(location)
	if err == nil {
		return schema, nil
	}
	kind := component.ErrNotYet
	if meansNoSchema(err) && !l.isConfigured(location) {
		kind = component.ErrUnfit
	}
	return nil, fmt.Errorf("%w: reading the Avro schema at %s: %w", kind, quoteURL(location), err)
}

func (l *schemaLocations) read(location string) (*avrofile.Schema, error) {
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	file, err := l.open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSchemaSize+1))
	if err != nil {
		return nil, err
	}
	schema, err := parseSchema(text)
	if err != nil {
		return nil, noSchemaError{err}
	}
	return schema, nil
}

func (l *schemaLocations) open(ctx context.Context, location string) (io.ReadCloser, error) {
	u, err := url.Parse(location)
	if err != nil {
		return nil, noSchemaError{errors.Unwrap(err)}
	}
	switch u.Scheme {
	case "file":
		return openLocal(u)
	case "hdfs":
		return l.openURL(ctx, u)
	}
	return l.get(ctx, location)
}

func openLocal(u *url.URL) (io.ReadCloser, error) {
	name := u.Opaque + u.Path // file:event.avsc is in the working directory
	if onDrive := strings.TrimPrefix(name, "/"); filepath.VolumeName(onDrive) != "" {
		name = onDrive
	}
	// Opening a pipe could wait for ever.
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, noSchemaError{err}
	case !info.Mode().IsRegular():
		return nil, noSchemaError{errors.New("it is not a regular file")}
	}
	return os.Open(name)
}

func (l *schemaLocations) get(ctx context.Context, location string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, http.NoBody)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	client := http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || !l.isConfigured(location) && !l.permits(next.URL.String()) {
			return noSchemaError{fmt.Errorf("not following the redirect to %s: there are too many redirects, or %s does not allow that URL", quoteURL(next.URL.String()), keyAllowedURLs)}
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the rest repeats the URL, with its query
	}
	status := response.StatusCode
	if status == http.StatusOK {
		return response.Body, nil
	}
	_ = response.Body.Close()
	err = fmt.Errorf("the server responded %d %s", status, http.StatusText(status))
	if status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
		return nil, err
	}
	return nil, noSchemaError{err}
}

// withoutSecrets leaves out a URL's password and query.
func withoutSecrets(location string) string {
	location, _, _ = strings.Cut(location, "?")
	if scheme, rest, ok := strings.Cut(location, "//"); ok {
		return scheme + "//" + rest[strings.LastIndexByte(rest, '@')+1:]
	}
	return location
}

func quoteURL(location string) string { return wire.Quote(withoutSecrets(location)) }
