package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// The roots of file systems. An HDFS root is hdfsScheme plus a nameservice or a server.
const (
	localRoot  = "file://"
	hdfsScheme = "hdfs://"
)

// A location is a path whose file system has been resolved.
type location struct {
	root           string
	bucket         string // set for S3
	base           string // with a slash at the end; empty if pattern is absolute
	pattern        string
	limits         pathLimits
	localByDefault bool // whether it is local only because fs.defaultFS is not set
}

// uri replaces net/url, which would reject Flume's % escapes. A scheme has at least two
// letters, to distinguish it from a Windows drive.
var uri = regexp.MustCompile(`(?s)^(?:([A-Za-z][A-Za-z0-9+.-]+):)?(?://([^/]*))?(.*)$`)

func splitURI(text string) (scheme, authority, path string) {
	parts := uri.FindStringSubmatch(text)
	return strings.ToLower(parts[1]), parts[2], parts[3]
}

func (h *hadoop) resolve(text string) (location, error) {
	scheme, authority, path := splitURI(text)
	if path == "" && authority != "" {
		path = "/"
	}
	if scheme == "file" {
		return localLocation(authority, path)
	}
	if isObjectScheme(scheme) {
		return objectLocation(scheme, authority, path)
	}
	if scheme != "" && scheme != "hdfs" {
		return location{}, fmt.Errorf("the scheme %s is not supported; use hdfs, s3a or file", scheme)
	}
	conf, err := h.loadConf()
	if err != nil {
		return location{}, err
	}
	defaultScheme, defaultAuthority, err := conf.defaultFS()
	switch {
	case err != nil && (scheme == "" || authority == ""):
		return location{}, err
	case defaultScheme == "hdfs":
		authority = cmp.Or(authority, defaultAuthority)
	case scheme == "hdfs":
	case isObjectScheme(defaultScheme) && strings.HasPrefix(path, "/"):
		return objectLocation(defaultScheme, cmp.Or(authority, defaultAuthority), path)
	case isObjectScheme(defaultScheme):
		return objectLocation(defaultScheme, defaultAuthority, "/user/"+h.user()+"/"+path)
	case defaultScheme == "" || defaultScheme == "file":
		loc, err := localLocation(authority, path)
		loc.localByDefault = defaultScheme == ""
		return loc, err
	default:
		return location{}, fmt.Errorf("the path has no scheme, and the scheme %s of fs.defaultFS is not supported; use hdfs, s3a or file", defaultScheme)
	}
	switch {
	case authority == "":
		return location{}, errors.New("neither the path nor fs.defaultFS in core-site.xml gives a NameNode; " + confAdvice)
	case strings.ContainsAny(authority, "%@ "):
		return location{}, errors.New("the NameNode must be a nameservice, or a host and port, with no escape sequences")
	}
	loc := location{root: hdfsScheme + authority, pattern: path, limits: conf.limits()}
	if !strings.HasPrefix(path, "/") {
		loc.base = cmp.Or(conf["dfs.user.home.dir.prefix"], "/user") + "/" + h.user() + "/"
	}
	return loc, nil
}

func localLocation(authority, path string) (location, error) {
	if authority != "" && !strings.EqualFold(authority, "localhost") {
		return location{}, errors.New("a local path needs three slashes after file:, not two")
	}
	if len(path) > 1 && path[0] == '/' && filepath.VolumeName(path[1:]) != "" { // file:///C:/logs
		path = path[1:]
	}
	loc := location{root: localRoot, pattern: filepath.ToSlash(path), limits: localLimits()}
	if filepath.IsAbs(path) || strings.HasPrefix(path, "/") {
		return loc, nil
	}
	dir, err := os.Getwd()
	loc.base = filepath.ToSlash(dir) + "/"
	return loc, err
}
