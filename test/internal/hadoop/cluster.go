// Package hadoop runs a real HDFS mini-cluster on loopback, in one child JVM
// that also reads files back with Hadoop's own readers.
//
// Begin with [Start], which needs java, javac and mvn on the PATH. What Hadoop
// throws comes back as an error with the exception's text.
package hadoop

import (
	"context"
	"embed"
	"fmt"
	"maps"
	"path/filepath"

	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/agent/test/internal/kdc"
	"example.com/millrace/agent/test/internal/loopback"
)

// Version is the version of Hadoop.
const Version = "3.5.0"

// Nameservice is the name of a cluster with [Options.HA].
const Nameservice = "millrace"

//go:embed pom.xml java/*.java
var java embed.FS

// Options describe a cluster. The zero value is one NameNode and one DataNode, without security.
type Options struct {
	// HA starts two NameNodes, of which number 0 is active.
	HA bool
	// DataNodes is the number of DataNodes, and the replication of files. Zero means one.
	DataNodes int
	// KDC turns on Kerberos, block tokens and SASL for data transfer. It gains the
	// principal hdfs/localhost. The protection is "authentication" unless Settings
	// has dfs.data.transfer.protection or hadoop.rpc.protection.
	KDC *kdc.KDC
	// Settings are further properties, for the servers and their clients alike.
	Settings map[string]string
	// FullSpeed leaves the JVM its optimising compiler, for benchmarks.
	FullSpeed bool
}

// A Cluster is a running HDFS, in whose root everyone may write. It is safe for
// concurrent use. Its JVM is killed if a context ends during a call.
type Cluster struct {
	// URL is the default file system: hdfs://localhost:PORT, or hdfs://millrace with HA.
	URL string
	// NameNodes holds the host:port of each NameNode.
	NameNodes []string
	// DataNodes holds the host:port at which each DataNode receives blocks.
	DataNodes []string
	// ConfDir holds core-site.xml and hdfs-site.xml for clients, and suits HADOOP_CONF_DIR.
	ConfDir string

	process *jvm.Process
}

// A request holds the arguments of every operation of the Java program.
type request struct {
	Op     string  `json:"op"`
	Node   int     `json:"node"`
	Path   string  `json:"path,omitempty"`
	Value  string  `json:"value,omitempty"`
	Layout *layout `json:"layout,omitempty"`
}

type layout struct {
	Dir         string            `json:"dir"`
	ConfDir     string            `json:"confDir"`
	Nameservice string            `json:"nameservice"`
	NameNodes   [][]string        `json:"nameNodes"` // each has a port for RPC and one for HTTP
	DataNodes   [][]string        `json:"dataNodes"` // each has a port for data and one for RPC
	Client      map[string]string `json:"client"`
	Server      map[string]string `json:"server"` // besides Client
}

// Start formats a cluster in the directory dir, and returns once it accepts writes. The caller must close it.
func Start(ctx context.Context, dir string, opts Options) (*Cluster, error) {
	build, err := jvm.Install(ctx, jvm.Project{Name: "hadoop", Version: Version, Files: java})
	if err != nil {
		return nil, err
	}
	c := &Cluster{ConfDir: filepath.Join(dir, "conf")}
	l, err := c.layOut(dir, opts)
	if err != nil {
		return nil, fmt.Errorf("hadoop: %w", err)
	}
	options := []string{"-Djava.io.tmpdir=" + dir, "-Dtest.build.data=" + dir, "-Dhadoop.log.dir=" + dir}
	if !opts.FullSpeed {
		options = append(options, jvm.Quick()...)
	}
	if opts.KDC != nil {
		options = append(options, opts.KDC.Option())
		if err := l.secure(ctx, opts.KDC); err != nil {
			return nil, err
		}
	}
	maps.Copy(l.Client, opts.Settings)
	maps.Copy(l.Server, opts.Settings)
	if c.process, err = build.Start(options, "Cluster"); err != nil {
		return nil, err
	}
	if err := c.process.Call(ctx, request{Op: "start", Layout: l}, nil); err != nil {
		c.Close()
		return nil, fmt.Errorf("hadoop: starting: %w\n%s", err, c.Log())
	}
	return c, nil
}

// layOut chooses the cluster's addresses.
func (c *Cluster) layOut(dir string, opts Options) (*layout, error) {
	nameNodes, dataNodes := 1, max(1, opts.DataNodes)
	if opts.HA {
		nameNodes = 2
	}
	nodes := make([][]string, nameNodes+dataNodes)
	for i := range nodes {
		var err error
		if nodes[i], err = loopback.FreePorts(2); err != nil {
			return nil, err
		}
	}
	l := &layout{
		Dir: filepath.Join(dir, "dfs"), ConfDir: c.ConfDir, NameNodes: nodes[:nameNodes], DataNodes: nodes[nameNodes:],
		Client: map[string]string{"dfs.replication": fmt.Sprint(dataNodes)},
		Server: map[string]string{
			// Nodes find each other quickly after a restart.
			"dfs.heartbeat.interval":                "1s",
			"ipc.client.connect.retry.interval":     "200",
			"dfs.ha.tail-edits.period":              "1s",
			"dfs.client.failover.sleep.base.millis": "50",
			"dfs.namenode.fs-limits.min-block-size": "0",
		},
	}
	for _, ports := range l.DataNodes {
		c.DataNodes = append(c.DataNodes, "127.0.0.1:"+ports[0])
	}
	for _, ports := range l.NameNodes {
		c.NameNodes = append(c.NameNodes, "localhost:"+ports[0])
	}
	c.URL = "hdfs://" + c.NameNodes[0]
	if opts.HA {
		c.URL, l.Nameservice = "hdfs://"+Nameservice, Nameservice
		maps.Copy(l.Client, map[string]string{
			"dfs.nameservices":                                  Nameservice,
			"dfs.ha.namenodes." + Nameservice:                   "nn0,nn1",
			"dfs.namenode.rpc-address." + Nameservice + ".nn0":  c.NameNodes[0],
			"dfs.namenode.rpc-address." + Nameservice + ".nn1":  c.NameNodes[1],
			"dfs.client.failover.proxy.provider." + Nameservice: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
		})
	}
	l.Client["fs.defaultFS"] = c.URL
	return l, nil
}

func (l *layout) secure(ctx context.Context, k *kdc.KDC) error {
	service, err := k.Add(ctx, "hdfs/localhost")
	if err != nil {
		return err
	}
	maps.Copy(l.Client, map[string]string{
		"hadoop.security.authentication":  "kerberos",
		"hadoop.rpc.protection":           "authentication",
		"dfs.data.transfer.protection":    "authentication",
		"dfs.namenode.kerberos.principal": "hdfs/_HOST@" + kdc.Realm,
		"dfs.datanode.kerberos.principal": "hdfs/_HOST@" + kdc.Realm,
	})
	maps.Copy(l.Server, map[string]string{
		"dfs.block.access.token.enable":   "true",
		"dfs.namenode.kerberos.principal": service.Name,
		"dfs.datanode.kerberos.principal": service.Name,
		"dfs.namenode.keytab.file":        service.Keytab,
		"dfs.datanode.keytab.file":        service.Keytab,
		// The unused web UI then needs no certificate. SASL is still required.
		"ignore.secure.ports.for.testing": "true",
	})
	return nil
}

// StopDataNode stops a DataNode. They are numbered from 0.
func (c *Cluster) StopDataNode(ctx context.Context, node int) error {
	return c.process.Call(ctx, request{Op: "stopDataNode", Node: node}, nil)
}

// StartDataNode starts a stopped DataNode on its ports and blocks, and waits until the NameNodes know it.
func (c *Cluster) StartDataNode(ctx context.Context, node int) error {
	return c.process.Call(ctx, request{Op: "startDataNode", Node: node}, nil)
}

// StopNameNode stops a NameNode. They are numbered from 0.
func (c *Cluster) StopNameNode(ctx context.Context, node int) error {
	return c.process.Call(ctx, request{Op: "stopNameNode", Node: node}, nil)
}

// StartNameNode starts a stopped NameNode on its ports and data, and waits until it
// has left safe mode, for which the DataNodes must run. With HA it comes back as a standby.
func (c *Cluster) StartNameNode(ctx context.Context, node int) error {
	return c.process.Call(ctx, request{Op: "startNameNode", Node: node}, nil)
}

// FailOver makes a NameNode of an HA pair the active one, and the other, if it runs, the standby.
func (c *Cluster) FailOver(ctx context.Context, to int) error {
	return c.process.Call(ctx, request{Op: "failOver", Node: to}, nil)
}

// ExpireLeasesAfter shortens the minute after which a lease that is not renewed may be taken.
// It lasts until the NameNode restarts.
func (c *Cluster) ExpireLeasesAfter(ctx context.Context, millis int) error {
	return c.process.Call(ctx, request{Op: "expireLeasesAfter", Value: fmt.Sprint(millis)}, nil)
}

// Log returns the latest warnings and errors that Hadoop logged.
func (c *Cluster) Log() string { return c.process.Log() }

// Close kills the cluster, and waits for the JVM to exit.
func (c *Cluster) Close() { c.process.Close() }
