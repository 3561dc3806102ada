package broker

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path/filepath"

	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/agent/test/internal/loopback"
)

//go:embed zookeeper
var zookeeperJava embed.FS

// An Old is a broker of a version before 2.8, with its ZooKeeper. It has one
// plain-text listener, no Java clients, and creates no topics by itself.
type Old struct {
	// Addr is its host:port.
	Addr   string
	server *jvm.Process
}

// StartOld is like [Start], for the given version before 2.8.
func StartOld(ctx context.Context, dir, version string) (*Old, error) {
	files, err := fs.Sub(zookeeperJava, "zookeeper")
	if err != nil {
		return nil, err
	}
	build, err := jvm.Install(ctx, jvm.Project{Name: "old-kafka", Version: version, Files: files})
	if err != nil {
		return nil, err
	}
	ports, err := loopback.FreePorts(2)
	if err != nil {
		return nil, err
	}
	b := &Old{Addr: "127.0.0.1:" + ports[0]}
	b.server, err = build.Start(append(jvm.Quick(), "-Djava.io.tmpdir="+dir), "Server", filepath.Join(dir, "zookeeper"), ports[1])
	if err != nil {
		return nil, err
	}
	err = b.server.Call(ctx, map[string]string{
		"zookeeper.connect":                "127.0.0.1:" + ports[1],
		"listeners":                        "PLAINTEXT://" + b.Addr,
		"log.dirs":                         filepath.Join(dir, "log"),
		"auto.create.topics.enable":        "false",
		"delete.topic.enable":              "true",
		"offsets.topic.replication.factor": "1",
		"offsets.topic.num.partitions":     "1",
		"group.initial.rebalance.delay.ms": "0",
	}, nil)
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("kafka %s: starting: %w\n%s", version, err, b.server.Log())
	}
	return b, nil
}

// Close kills the broker, and waits for it to exit.
func (b *Old) Close() { b.server.Close() }
