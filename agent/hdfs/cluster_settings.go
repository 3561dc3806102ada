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
	"example.com/millrace/config"
	"example.com/millrace/contrib/kerberos/krb5"
)

// hadoop holds the settings with which a sink finds clusters and authenticates to them.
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

func (h *hadoop) checkIdentity(setup *component.Setup, loc location) error {
	switch {
	case loc.bucket != "":
		return nil
	case h.principal != "" && h.keytab == "":
		return &config.ConfigError{Key: keyKeytab, Err: config.ErrNotSet, Want: "the keytab of " + keyPrincipal}
	case h.principal == "" && h.keytab != "":
		return &config.ConfigError{Key: keyPrincipal, Err: config.ErrNotSet, Want: "a principal in " + keyKeytab}
	case loc.root != localRoot:
		_, err := h.newCluster(loc.root, setup.Goroutines)
		return err
	case h.proxyUser != "" && loc.localByDefault:
		return &config.ConfigError{Key: keyPath, Err: fmt.Errorf("%s needs HDFS, but the path is local, because it has no scheme and %s; %s", keyProxyUser, h.whyNoDefaultFS(), confAdvice)}
	case h.proxyUser != "":
		return &config.ConfigError{Key: keyProxyUser, Err: errors.New("local files cannot be written as another user")}
	case h.principal != "":
		setup.Warn(keyPrincipal, "has no effect on local files")
	}
	if loc.localByDefault {
		setup.Warn(keyPath, "is on the local disk, because it has no scheme and "+h.whyNoDefaultFS()+": add file:// if that is intended; otherwise "+confAdvice)
	}
	return nil
}

func (s *sink) newFileSystem(root string) (fileSystem, error) {
	if root == localRoot {
		return local{}, nil
	}
	return s.newCluster(root, s.goroutines)
}

// newCluster reads the configuration and the keytab, but does not connect yet.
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
		return nil, &config.ConfigError{Key: keyPath, Err: errors.New("cannot determine the user name of this process: set HADOOP_USER_NAME")}
	case h.principal == "":
	case c.options.KerberosServicePrincipleName == "":
		return nil, &config.ConfigError{Key: keyPrincipal,
			Err: errors.New("the NameNode's principal, dfs.namenode.kerberos.principal, is not set: " + confAdvice)}
	default:
		if c.login, err = krb5.NewLogin(h.principal, h.keytab, h.defines[krb5.ConfigProperty]); err != nil {
			return nil, &config.ConfigError{Key: keyKeytab, Err: err}
		}
	}
	return c, nil
}

func (c *cluster) configureProtection(conf siteConf) (err error) {
	c.rpcProtection, err = conf.minProtection(propertyRPCProtection)
	if err != nil {
		return err
	}
	// The client would ignore a misspelled value, and accept only the strongest level of a list.
	transfer, err := conf.minProtection("dfs.data.transfer.protection")
	if transfer != 0 && !strings.EqualFold(conf["dfs.encrypt.data.transfer"], "true") {
		c.options.DataTransferProtection = transfer.String()
	}
	return err
}

// maxReadSize bounds what openURL holds in memory. A longer file is truncated rather than
// refused: the serializer rejects it by its own lower limit, whereas an error from here
// would be retried forever.
const maxReadSize = 16 << 20

// openURL reads a file in HDFS for a serializer. That is rare, so it makes a new
// connection. An invalid path gives fs.ErrNotExist.
func (s *sink) openURL(ctx context.Context, file *url.URL) (io.ReadCloser, error) {
	if file.Scheme != "hdfs" {
		return nil, fmt.Errorf("%w: the sink reads only hdfs URLs", errors.ErrUnsupported)
	}
	loc, err := s.resolve(hdfsScheme + file.Host + "/")
	if err != nil {
		return nil, err
	}
	if err := loc.limits.check(file.Path); err != nil {
		return nil, fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	}
	c, err := s.newCluster(loc.root, s.goroutines)
	if err != nil {
		return nil, err
	}
	defer c.disconnect()
	var text bytes.Buffer
	err = s.call(ctx, func(ctx context.Context) error { return c.copyTo(ctx, &text, file.Path, maxReadSize) })
	if err != nil {
		return nil, err
	}
	return io.NopCloser(&text), nil
}
