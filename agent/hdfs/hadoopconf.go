package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/colinmarc/hdfs/v2/hadoopconf"
)

const confAdvice = "put the cluster's core-site.xml and hdfs-site.xml in the -c directory, or set HADOOP_CONF_DIR"

const (
	propertyDefaultFS     = "fs.defaultFS"
	propertyRPCProtection = "hadoop.rpc.protection"
)

// A siteConf holds the properties of Hadoop's XML files, trimmed and with variables expanded.
type siteConf hadoopconf.HadoopConf

// loadConf prefers the -c directory, which is first on Flume's class path.
func (h *hadoop) loadConf() (siteConf, error) {
	installed, err := readSiteDir(installedDirs()...)
	var own siteConf
	if err == nil && h.confDir != "" {
		own, err = readSiteDir(h.confDir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read Hadoop's configuration: %w", err)
	}
	raw, conf := siteConf{}, siteConf{}
	maps.Copy(raw, installed)
	maps.Copy(raw, own)
	for name, value := range raw {
		conf[name] = raw.expand(value, h.defines)
	}
	return conf, nil
}

// whyNoDefaultFS says where fs.defaultFS was looked for.
func (h *hadoop) whyNoDefaultFS() string {
	dirs := installedDirs()
	if h.confDir != "" {
		dirs = slices.Insert(dirs, 0, h.confDir)
	}
	if len(dirs) == 0 {
		return "Hadoop's configuration was not found"
	}
	if found, _ := readSiteDir(dirs...); found == nil { // loadConf has reported any error
		return "Hadoop's configuration was not found in " + strings.Join(dirs, " or ")
	}
	return "Hadoop's configuration in " + strings.Join(dirs, " or ") + " does not set " + propertyDefaultFS
}

var variable = regexp.MustCompile(`\$\{([^${} ]+)\}`)

// expand replaces ${property} and ${env.NAME}, at most 20 times as Hadoop does.
func (c siteConf) expand(value string, defines map[string]string) string {
	for range 20 {
		match := variable.FindStringSubmatch(value)
		if match == nil {
			break
		}
		text := cmp.Or(defines[match[1]], c[cmp.Or(renamedProperties[match[1]], match[1])])
		if name, ok := strings.CutPrefix(match[1], "env."); ok {
			name, fallback, _ := strings.Cut(name, "-") // as in a shell, with or without a colon
			text = cmp.Or(os.Getenv(strings.TrimSuffix(name, ":")), fallback)
		}
		if text == "" {
			break
		}
		value = strings.Replace(value, match[0], text, 1)
	}
	return value
}

func (c siteConf) list(name string) []string {
	return strings.Fields(strings.ReplaceAll(c[name], ",", " "))
}

// defaultFS returns the scheme and server of fs.defaultFS. The scheme is empty only if
// that is not set, so that an invalid value never sends events to the local disk.
func (c siteConf) defaultFS() (scheme, authority string, err error) {
	text := c[propertyDefaultFS]
	switch {
	case text == "":
		return "", "", nil
	case text == "local": // Hadoop still accepts this old form, and host:port
		return "file", "", nil
	case !strings.Contains(text, "/"):
		text = hdfsScheme + text
	case strings.HasPrefix(text, "//"):
		text = "hdfs:" + text
	}
	scheme, authority, _ = splitURI(text)
	switch {
	case variable.MatchString(text):
		return "", "", fmt.Errorf("%s in Hadoop's configuration uses the variable %s, which is not set", propertyDefaultFS, variable.FindString(text))
	case scheme == "":
		return "", "", fmt.Errorf("%s in Hadoop's configuration is %q, which has no scheme", propertyDefaultFS, text)
	}
	return scheme, authority, nil
}

// nameNodes returns the addresses behind a nameservice or a server.
func (c siteConf) nameNodes(authority string) ([]string, error) {
	nodes := hadoopconf.HadoopConf(c).NamenodesForNameservice(authority)
	if nodes == nil {
		if slices.Contains(c.list("dfs.nameservices"), authority) {
			return nil, fmt.Errorf("hdfs-site.xml has no dfs.namenode.rpc-address for the nameservice %s", authority)
		}
		nodes = []string{authority}
	}
	for i, node := range nodes {
		if _, _, err := net.SplitHostPort(node); err != nil {
			nodes[i] = node + ":8020"
		}
	}
	return nodes, nil
}

func (c siteConf) limits() pathLimits {
	limits := pathLimits{nameBytes: maxNameBytes, pathBytes: 8000, depth: 1000, illegal: ":", reserved: ".snapshot"}
	if n, err := strconv.Atoi(c["dfs.namenode.fs-limits.max-component-length"]); err == nil {
		limits.nameBytes = cmp.Or(n, limits.pathBytes)
	}
	return limits
}

// fileDefaults describe new files. Zero means the NameNode's default.
type fileDefaults struct {
	replication int
	blockSize   int64
	umask       fs.FileMode
}

func (c siteConf) fileDefaults() (fileDefaults, error) {
	replication, replicationErr := c.number("dfs.replication", math.MaxInt16)
	blockSize, sizeErr := c.number("dfs.blocksize", math.MaxInt64)
	umask, umaskErr := parseUmask(cmp.Or(c["fs.permissions.umask-mode"], "022"))
	return fileDefaults{int(replication), blockSize, umask}, errors.Join(replicationErr, sizeErr, umaskErr)
}

// number parses a property such as 3 or 128m. It is 0 if unset.
func (c siteConf) number(name string, limit int64) (int64, error) {
	text, shift := strings.ToLower(c[name]), 0
	if text == "" {
		return 0, nil
	}
	if at := strings.IndexByte("kmgtpe", text[len(text)-1]); at >= 0 {
		text, shift = text[:len(text)-1], 10*(at+1)
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n <= 0 || n > limit>>shift {
		return 0, fmt.Errorf("%s in Hadoop's configuration is %q, which is not a number from 1 to %d", name, c[name], limit)
	}
	return n << shift, nil
}

var symbolicMode = regexp.MustCompile(`^([ugoa]+)=([rwx]*)$`)

// parseUmask reads 027, or u=rwx,g=rx,o= which lists what is allowed.
func parseUmask(text string) (fs.FileMode, error) {
	if octal, err := strconv.ParseUint(text, 8, 9); err == nil {
		return fs.FileMode(octal), nil
	}
	bits := map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777, 'r': 0o444, 'w': 0o222, 'x': 0o111}
	union := func(letters string) (mode fs.FileMode) {
		for _, letter := range letters {
			mode |= bits[letter]
		}
		return mode
	}
	umask := fs.ModePerm
	for clause := range strings.SplitSeq(text, ",") {
		match := symbolicMode.FindStringSubmatch(strings.TrimSpace(clause))
		if match == nil {
			return 0, fmt.Errorf("fs.permissions.umask-mode in Hadoop's configuration is %q, but must have the form 022 or u=rwx,g=rx,o=", text)
		}
		umask &^= union(match[1]) & union(match[2])
	}
	return umask, nil
}
