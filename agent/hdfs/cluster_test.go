package hdfs

import (
	"context"
	"io/fs"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

// A clusterSink is a sink that writes text to a fakeCluster through the real client.
type clusterSink struct {
	*sink
	*fakeCluster
	t      *testing.T
	closed bool
}

// openClusterSink starts a cluster. If standby is not nil, it becomes the first NameNode
// of a nameservice, and the new cluster the second.
func openClusterSink(t *testing.T, path string, standby *fakeCluster) *clusterSink {
	t.Helper()
	c := startFakeCluster(t)
	site := texts{propertyDefaultFS: hdfsScheme + c.nameNode.Addr().String()}
	if standby != nil {
		site = texts{
			propertyDefaultFS: "hdfs://ha", "dfs.nameservices": "ha", "dfs.ha.namenodes.ha": "a,b",
			"dfs.namenode.rpc-address.ha.a": standby.nameNode.Addr().String(), "dfs.namenode.rpc-address.ha.b": c.nameNode.Addr().String(),
		}
	}
	install(t, site)
	s, _, err := build(component.Setup{StateDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)},
		texts{keyPath: path, keyFileType: "DataStream", "hdfs.rollInterval": "0", "hdfs.rollSize": "0", "hdfs.rollCount": "0"})
	require.NoError(t, err)
	// Without leases there is no shared list. The injected faults are meant for the files of events.
	s.openFS = func(root string) (fileSystem, error) {
		cluster, err := s.newFileSystem(root)
		return struct{ fileSystem }{cluster}, err
	}
	require.NoError(t, s.Open(t.Context()))
	opened := &clusterSink{sink: s, fakeCluster: c, t: t}
	t.Cleanup(func() { opened.closeAndRead() })
	return opened
}

func (s *clusterSink) try(texts ...string) ([]component.Refusal, error) {
	batch := component.NewBatch(lines(texts...), nil)
	err := s.Write(s.t.Context(), batch)
	if err == nil {
		err = s.Sync(s.t.Context())
	}
	return batch.Outcome().Refusals, err
}

func (s *clusterSink) commit(texts ...string) {
	s.t.Helper()
	refusals, err := s.try(texts...)
	require.NoError(s.t, err)
	require.Empty(s.t, refusals)
}

// onlyFile returns a copy of the cluster's one file.
func (s *clusterSink) onlyFile() (name string, file fakeFile) {
	s.locked(func() {
		for path, f := range s.files {
			if !f.isDir {
				assert.Empty(s.t, name, "a second file")
				name, file = path, *f
			}
		}
	})
	return name, file
}

// closeAndRead returns the text of each file, all of which must be closed and renamed.
func (s *clusterSink) closeAndRead() (contents []string) {
	if !s.closed {
		s.closed = true
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		assert.NoError(s.t, s.Close(ctx))
	}
	s.locked(func() {
		for name, f := range s.files {
			if !f.isDir {
				assert.False(s.t, f.open || strings.HasSuffix(name, ".tmp"), name)
				contents = append(contents, string(f.data))
			}
		}
	})
	return contents
}

func (s *clusterSink) count(method string) (n int) {
	s.locked(func() { n = s.calls[method] })
	return n
}

func TestEveryBlockIsSyncedBeforeTheCommit(t *testing.T) {
	s := openClusterSink(t, "/logs/new", nil)
	body := strings.Repeat("x", 3*fakeBlockSize)
	s.commit(body)
	name, f := s.onlyFile()
	assert.Regexp(t, `^/logs/new/FlumeData\.\d+\.tmp$`, name)
	assert.Equal(t, len(body)+1, f.synced)
	assert.Equal(t, 1, s.count("fsync"), "the NameNode must learn the last block's length")
	assert.Equal(t, []string{body + "\n"}, s.closeAndRead())
	assert.Zero(t, s.count("recoverLease"))
}

func TestSyncPacketsCarryNoData(t *testing.T) {
	s := openClusterSink(t, "/logs", nil)
	s.commit("the first commit of a block")
	s.commit("a later one")
	s.commit(strings.Repeat("x", 2*fakeBlockSize))
	_, f := s.onlyFile()
	assert.Len(t, f.data, f.synced)
	assert.Zero(t, f.dataInSyncs)
}

func TestANewFileStartsWithFewerReplicasIfPipelinesKeepFailing(t *testing.T) {
	for failures, want := range map[int][]int{1: {3, 3}, 3: {3, 3, 3, 2, 3}} {
		s := openClusterSink(t, "/logs", nil)
		s.locked(func() { s.failedPipelines = failures })
		s.commit("one")
		_, f := s.onlyFile()
		assert.Equal(t, want, f.replication)
		assert.Equal(t, []string{"one\n"}, s.closeAndRead())
	}
}

func TestWithoutDataNodesTheSinkFailsAndLeavesNoFile(t *testing.T) {
	for name, breakCluster := range map[string]func(*clusterSink){
		"all are dead":   func(s *clusterSink) { s.locked(func() { s.failedPipelines = maxPipelineAttempts }) },
		"none is listed": func(s *clusterSink) { s.inject("addBlock", fakeResult{exception: "java.io.IOException"}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := openClusterSink(t, "/logs/%{b}", nil)
			breakCluster(s)
			refusals, err := s.try("a:one")
			require.ErrorIs(t, err, errNoDataNodes)
			assert.Empty(t, refusals)
			assert.Empty(t, s.closeAndRead())
		})
	}
}

func TestAnUnacknowledgedWriteIsTruncatedAndWrittenAgain(t *testing.T) {
	s := openClusterSink(t, "/logs", nil)
	s.commit("one")
	s.locked(func() { s.dropSyncs = true })
	_, err := s.try("two")
	require.Error(t, err)
	health := component.NewHealth(slog.New(slog.DiscardHandler))
	health.Update(component.Condition{Kind: "failing"}, err)
	assert.Equal(t, nextStepNoDataNodes, health.Conditions()[0].NextStep)
	s.locked(func() { s.dropSyncs = false })
	s.commit("two")
	assert.ElementsMatch(t, []string{"one\n", "two\n"}, s.closeAndRead())
	assert.Equal(t, 1, s.count("truncate"))
}

func TestALateBlockReportDoesNotFailAWrite(t *testing.T) {
	s := openClusterSink(t, "/logs", nil)
	s.commit("one")
	s.inject("addBlock", fakeResult{exception: "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException"})
	body := strings.Repeat("x", 2*fakeBlockSize)
	s.commit(body)
	assert.Equal(t, []string{"one\n" + body + "\n"}, s.closeAndRead())
}

func TestClosingIsRetriedWhileBlocksReplicate(t *testing.T) {
	s := openClusterSink(t, "/logs", nil)
	s.commit("one")
	s.inject("complete", fakeResult{response: message(1, 0)})
	assert.Equal(t, []string{"one\n"}, s.closeAndRead())
}

func TestALostResponseFromTheNameNodeLosesNothing(t *testing.T) {
	for _, method := range []string{"create", "addBlock", "fsync", "complete", "rename2"} {
		t.Run(method, func(t *testing.T) {
			s := openClusterSink(t, "/", nil)
			s.inject(method, fakeResult{})
			if _, err := s.try("one"); err != nil {
				s.commit("one")
			}
			assert.Equal(t, []string{"one\n"}, s.closeAndRead())
			assert.Empty(t, s.health.Losses())
			assert.Greater(t, s.count("getServerDefaults"), 1, "the broken session is replaced")
		})
	}
}

func TestNothingIsCommittedToAFileThatWasDeletedFromTheCluster(t *testing.T) {
	s := openClusterSink(t, "/logs", nil)
	s.commit("one")
	name, _ := s.onlyFile()
	s.locked(func() { delete(s.files, name) })
	_, err := s.try("two")
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.Empty(t, s.closeAndRead())
	losses := s.health.Losses()
	require.Len(t, losses, 1)
	assert.Equal(t, component.Loss{Reason: lossOutputDeleted, Events: 1, Bytes: 4}, losses[0].Loss)
}

func TestOnlyExceptionsAboutAnEventsOwnPathRefuseIt(t *testing.T) {
	const quota = "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException"
	for name, tc := range map[string]struct {
		fault   fakeResult
		refused bool
	}{
		"no permission":      {fakeResult{exception: "org.apache.hadoop.security.AccessControlException"}, true},
		"a file as a parent": {fakeResult{exception: "org.apache.hadoop.fs.ParentNotDirectoryException"}, true},
		"the bucket's quota": {fakeResult{exception: quota, message: "quota of directory /logs/a is exceeded"}, true},
		"a shared quota":     {fakeResult{exception: quota, message: "quota of directory /logs is exceeded"}, false},
		"safe mode":          {fakeResult{exception: "org.apache.hadoop.hdfs.server.namenode.SafeModeException"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := openClusterSink(t, "/logs/%{b}", nil)
			s.inject("create", tc.fault)
			refusals, err := s.try("a:one")
			assert.Equal(t, tc.refused, len(refusals) == 1)
			assert.Equal(t, tc.refused, err == nil, err)
		})
	}
}

func TestNoDataIsWrittenToAnErasureCodedFile(t *testing.T) {
	s := openClusterSink(t, "/logs", nil)
	s.locked(func() { s.erasureCoded = true })
	_, err := s.try("one")
	require.ErrorIs(t, err, errUnsupported)
	assert.Empty(t, s.closeAndRead())
	assert.Zero(t, s.count("addBlock"))
}

func TestAStandbyNameNodeIsSkipped(t *testing.T) {
	standby := startFakeCluster(t)
	for range 2 * maxSessions {
		standby.inject("getServerDefaults", fakeResult{exception: "org.apache.hadoop.ipc.StandbyException"})
	}
	s := openClusterSink(t, "/logs", standby)
	s.commit("one")
	assert.Equal(t, []string{"one\n"}, s.closeAndRead())
}

func TestAProbeChecksTheNearestExistingDirectoryInTheCluster(t *testing.T) {
	s := openClusterSink(t, "/logs/%{b}", nil)
	findings := s.Probe(t.Context())
	require.Len(t, findings, 2)
	require.NoError(t, findings[1].Err)

	s.inject("truncate", fakeResult{exception: "org.apache.hadoop.security.AccessControlException"})
	require.ErrorIs(t, s.Probe(t.Context())[1].Err, fs.ErrPermission)
	assert.Zero(t, s.count("mkdirs"))
}
