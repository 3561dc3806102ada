package httpsink

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"example.com/millrace/agent/internal/httpauth"
	"example.com/millrace/config"
)

const (
	prefixHeaders = "headers."
	authorization = "Authorization"

	// minSecretLength leaves the short parts of a URL or a header unmasked, since they are
	// ordinary words.
	minSecretLength = 8
)

var (
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	// reservedHeaders describe how a body is sent.
	reservedHeaders = []string{"Connection", "Content-Encoding", "Content-Length", "Transfer-Encoding"}
)

// ParseHeaderValue refuses text that cannot be the value of an HTTP header.
func ParseHeaderValue(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("contains a control character")
	}
	return text, nil
}

// buildHeader returns the header of every request. Its errors quote no value.
func (s *Sink) buildHeader() (http.Header, error) {
	header := http.Header{}
	maps.Copy(header, s.options.Header)
	coding := "Content-Encoding"
	if s.options.GRPC {
		coding = "Grpc-Encoding"
		header.Set("Te", "trailers")
	}
	if s.compression != None {
		header.Set(coding, string(s.compression))
	}

	errs := []error{s.credentials.Validate()}
	set := func(key, name, value string) {
		_, err := ParseHeaderValue(value)
		name = http.CanonicalHeaderKey(name)
		switch {
		case !headerName.MatchString(name):
			err = errors.New("the key does not end in a valid HTTP header name")
		case slices.Contains(reservedHeaders, name):
			err = errors.New("the sink sets this header itself; to compress requests, set compression")
		case name == authorization && header.Get(name) != "":
			err = errors.New("another key also sets the Authorization header; keep only one")
		}
		if err != nil {
			errs = append(errs, &config.ConfigError{Key: key, Err: err})
		}
		header.Set(name, value)
	}
	if token := s.credentials.Token; token != "" {
		set(httpauth.KeyToken, authorization, "Bearer "+token)
	}
	if username := s.credentials.Username; username != "" {
		set(httpauth.KeyUsername, authorization, "Basic "+basicCredentials(username, s.credentials.Password))
	}
	for _, name := range slices.Sorted(maps.Keys(s.headers)) {
		set(prefixHeaders+name, name, s.headers[name])
	}
	return header, errors.Join(errs...)
}

func basicCredentials(username, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
}

// newMasker returns a replacer that masks the sink's secrets, since many servers repeat
// the URL or the credentials in an error.
func (s *Sink) newMasker() *strings.Replacer {
	secrets := []string{s.credentials.Password, s.credentials.Token}
	var parts []string // which are secrets only if they are long
	for _, value := range append(slices.Collect(maps.Values(s.headers)), s.header.Get(authorization)) {
		parts = append(parts, value, value[strings.LastIndexByte(value, ' ')+1:])
	}
	for _, endpoint := range s.options.Endpoints {
		parts = slices.Concat(parts, strings.Split(endpoint.Path, "/"), strings.Split(endpoint.EscapedPath(), "/"))
		for parameter := range strings.SplitSeq(endpoint.RawQuery, "&") {
			value := parameter[strings.IndexByte(parameter, '=')+1:]
			unescaped, _ := url.QueryUnescape(value) // empty if it is malformed
			parts = append(parts, value, unescaped)
		}
		if password, ok := endpoint.User.Password(); ok {
			secrets = append(secrets, password, basicCredentials(endpoint.User.Username(), password))
		}
		secrets = append(secrets, endpoint.RawQuery, strings.TrimRight(endpoint.EscapedPath(), "/"))
	}
	secrets = append(secrets, slices.DeleteFunc(parts, func(part string) bool { return len(part) < minSecretLength })...)

	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // the first match wins
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "***")
		}
	}
	return strings.NewReplacer(pairs...)
}
