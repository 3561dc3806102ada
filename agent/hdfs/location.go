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

// The roots of file systems. That of HDFS goes on with a name service or a server.
const (
	localRoot  = "file://"
	hdfsScheme = "hdfs://"
)

// A location is a path with its file system settled.
type location struct {
	root    string
	base    string // with a slash at the end; empty if pattern is absolute
	pattern string
	limits  pathLimits
	guessed bool // whether it is local only for lack of a default file system
}

// uri is not left to net/url, since the escapes are not a URL's. A scheme has at
// least two letters, unlike a drive.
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
	if scheme != "" && scheme != "hdfs" {
		return location{}, fmt.Errorf("there is no %s file system here, only hdfs and file", scheme)
	}
	conf, err := h.loadConf()
	if err != nil {
		return location{}, err
	}
	usualScheme, usualAuthority, err := conf.defaultFS()
	switch {
	case err != nil && (scheme == "" || authority == ""):
		return location{}, err
	case usualScheme == "hdfs":
		authority = cmp.Or(authority, usualAuthority)
	case scheme == "hdfs":
	case usualScheme == "" || usualScheme == "file":
		place, err := localLocation(authority, path)
		place.guessed = usualScheme == ""
		return place, err
	default:
		return location{}, fmt.Errorf("it has no scheme, and fs.defaultFS is a %s file system; there are only hdfs and file here", usualScheme)
	}
	switch {
	case authority == "":
		return location{}, errors.New("it names no name node, nor does fs.defaultFS in core-site.xml; " + confAdvice)
	case strings.ContainsAny(authority, "%@ "):
		return location{}, errors.New("the name node must be a name service, or a host and port, with no escapes")
	}
	place := location{root: hdfsScheme + authority, pattern: path, limits: conf.limits()}
	if !strings.HasPrefix(path, "/") {
		place.base = cmp.Or(conf["dfs.user.home.dir.prefix"], "/user") + "/" + h.user() + "/"
	}
	return place, nil
}

func localLocation(authority, path string) (location, error) {
	if authority != "" && !strings.EqualFold(authority, "localhost") {
		return location{}, errors.New("a local path has three slashes after file:, not two")
	}
	if len(path) > 1 && path[0] == '/' && filepath.VolumeName(path[1:]) != "" { // file:///C:/logs
		path = path[1:]
	}
	place := location{root: localRoot, pattern: filepath.ToSlash(path), limits: localLimits()}
	if filepath.IsAbs(path) || strings.HasPrefix(path, "/") {
		return place, nil
	}
	dir, err := os.Getwd()
	place.base = filepath.ToSlash(dir) + "/"
	return place, err
}
