package hdfs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/user"
	"strings"

	hdfsclient "github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/kerberos"
	"example.com/millrace/config"
)

// hadoop is how a sink finds clusters, and who it is to them.
type hadoop struct {
	confDir                      string
	defines                      map[string]string
	principal, keytab, proxyUser string
	minReplicas                  int
}

// user returns the name under which files are written.
func (h *hadoop) user() string {
	const variable = "HADOOP_USER_NAME"
	short, _, _ := strings.Cut(strings.ReplaceAll(h.principal, "/", "@"), "@")
	if name := cmp.Or(h.proxyUser, short, os.Getenv(variable), h.defines[variable]); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username[strings.LastIndexByte(current.Username, '\\')+1:]
	}
	return ""
}

func (h *hadoop) checkIdentity(setup *component.Setup, place location) error {
	switch {
	case h.principal != "" && h.keytab == "":
		return &config.ConfigError{Key: keyKeytab, Err: config.ErrNotSet, Want: "the keytab of " + keyPrincipal}
	case h.principal == "" && h.keytab != "":
		return &config.ConfigError{Key: keyPrincipal, Err: config.ErrNotSet, Want: "a principal in " + keyKeytab}
	case place.root != localRoot:
		_, err := h.newCluster(place.root, setup.Goroutines)
		return err
	case h.proxyUser != "":
		return &config.ConfigError{Key: keyProxyUser, Err: errors.New("local files cannot be written as another user")}
	case h.principal != "":
		setup.Warn(keyPrincipal, "has no effect on local files")
	}
	if place.guessed {
		setup.Warn(keyPath, "is on the local disk, since it has no scheme and fs.defaultFS is not set: write file:// if you mean that, or else "+confAdvice)
	}
	return nil
}

func (s *sink) mountRoot(root string) (fileSystem, error) {
	if root == localRoot {
		return local{}, nil
	}
	return s.newCluster(root, s.goroutines)
}

// newCluster reads the configuration and the keytab, and connects to nothing yet.
func (h *hadoop) newCluster(root string, goroutines *component.Goroutines) (*cluster, error) {
	conf, err := h.loadConf()
	if err != nil {
		return nil, &config.ConfigError{Key: keyPath, Err: err}
	}
	c := &cluster{
		options:     hdfsclient.ClientOptionsFromConf(hadoopconf.HadoopConf(conf)),
		proxyUser:   h.proxyUser,
		minReplicas: h.minReplicas,
		goroutines:  goroutines,
	}
	c.options.User = h.user()
	c.options.UseDatanodeHostname = strings.EqualFold(conf["dfs.client.use.datanode.hostname"], "true")
	var addressErr, defaultsErr error
	c.options.Addresses, addressErr = conf.nameNodes(strings.TrimPrefix(root, hdfsScheme))
	c.defaults, defaultsErr = conf.fileDefaults()
	err = cmp.Or(addressErr, defaultsErr, c.configureProtection(conf))
	switch {
	case err != nil:
		return nil, &config.ConfigError{Key: keyPath, Err: err}
	case h.principal == "" && c.options.KerberosClient != nil:
		return nil, &config.ConfigError{Key: keyPrincipal, Err: config.ErrNotSet,
			Want: "a principal and " + keyKeytab + ", since the cluster uses Kerberos and no ticket cache is read"}
	case h.principal == "" && c.options.User == "":
		return nil, &config.ConfigError{Key: keyPath, Err: errors.New("this process's user has no name: set HADOOP_USER_NAME")}
	case h.principal == "":
	case c.options.KerberosServicePrincipleName == "":
		return nil, &config.ConfigError{Key: keyPrincipal,
			Err: errors.New("the name node's own principal, dfs.namenode.kerberos.principal, is not set: " + confAdvice)}
	default:
		if c.login, err = kerberos.NewLogin(h.principal, h.keytab, h.defines); err != nil {
			return nil, &config.ConfigError{Key: keyKeytab, Err: err}
		}
	}
	return c, nil
}

func (c *cluster) configureProtection(conf siteConf) (err error) {
	c.rpcProtection, err = conf.leastProtection(propertyRPCProtection)
	if err != nil {
		return err
	}
	// The client ignores a misspelt value, and of a list accepts only the strongest.
	transfer, err := conf.leastProtection("dfs.data.transfer.protection")
	if transfer != 0 && !strings.EqualFold(conf["dfs.encrypt.data.transfer"], "true") {
		c.options.DataTransferProtection = transfer.String()
	}
	return err
}

// maxReadSize bounds what openURL holds in memory. It cuts a longer file short: a
// serializer has a lower limit, and an error from here would be tried again for ever.
const maxReadSize = 16 << 20

// openURL reads a file in HDFS for a serializer. That is rare, so it makes a new
// connection. A path at which there can be no file gives fs.ErrNotExist.
func (s *sink) openURL(ctx context.Context, file *url.URL) (io.ReadCloser, error) {
	if file.Scheme != "hdfs" {
		return nil, fmt.Errorf("%w: the sink reads only hdfs URLs", errors.ErrUnsupported)
	}
	place, err := s.resolve(hdfsScheme + file.Host + "/")
	if err != nil {
		return nil, err
	}
	if err := place.limits.check(file.Path); err != nil {
		return nil, fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	}
	c, err := s.newCluster(place.root, s.goroutines)
	if err != nil {
		return nil, err
	}
	defer c.disconnect()
	var text []byte
	err = s.call(ctx, func(ctx context.Context) (err error) {
		text, err = c.read(ctx, file.Path, maxReadSize)
		return err
	})
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(text)), nil
}
