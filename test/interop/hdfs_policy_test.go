//go:build interop

package interop_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/hadoop"
	"example.com/millrace/event"
)

func TestHDFSDirectories(t *testing.T) {
	kms := hadoop.StartKMS()
	t.Cleanup(kms.Close)
	s := startFaultSite(t, hadoop.Options{Settings: map[string]string{
		"hadoop.security.key.provider.path": kms.URI(), "dfs.namenode.fs-limits.max-directory-items": "40",
	}})
	t.Run("OneIsRefused", s.oneDirectoryIsRefused)
	t.Run("AllAreRefused", s.allDirectoriesAreRefused)
	t.Run("ErasureCodedAfterTheFirstFile", s.erasureCodedAfterTheFirstFile)
	t.Run("Probe", s.probeNamesTheCause)
	t.Run("IgnoredStoragePolicy", s.ignoredStoragePolicyIsACondition)
	t.Run("EncryptionZone", s.encryptionZoneWorks)
	t.Run("Removed", s.removedDirectoryLosesNothingLater)
	t.Run("IncludedDefaultFS", s.includedDefaultFSIsUsed)
}

func (l *faultRun) set(below, setting string) {
	l.t.Helper()
	require.NoError(l.t, l.site.Configure(l.t.Context(), l.dir+below, setting))
}

func (l *faultRun) deadLetters() (text string) {
	files, err := l.site.List(l.t.Context(), l.dir+"/_millrace/dead-letters")
	require.NoError(l.t, err)
	for _, file := range files {
		lines, err := l.site.ReadDecompressed(l.t.Context(), file.Path)
		require.NoError(l.t, err)
		text += string(lines)
	}
	return text
}

func (l *faultRun) replayFromAnEmptyDisk() {
	args := append([]string{"replay", "-n", agentproc.Name, "-f", l.conf, "--state-dir", l.t.TempDir()}, l.site.args...)
	out, err := exec.CommandContext(l.t.Context(), string(l.site.millrace), args...).CombinedOutput()
	require.NoError(l.t, err, "%s", out)
}

func (l *faultRun) eventsBelow(dir string) (events int64) {
	files, err := l.site.List(l.t.Context(), dir)
	require.NoError(l.t, err)
	for _, file := range files {
		n, err := l.site.CountEvents(l.t.Context(), file.Path)
		require.NoError(l.t, err, file.Path)
		events += n
	}
	return events
}

const erasureCoded = "erasureCoding RS-6-3-1024k"

func (s *faultSite) oneDirectoryIsRefused(t *testing.T) {
	for name, tc := range map[string]struct{ below, setting, reason string }{
		"Forbidden":    {"/1", "mode 700", "permission denied"},
		"ReadOnly":     {"/1", "mode 755", "permission denied"},
		"AFile":        {"", "file 1", "is a file"},
		"NameQuota":    {"/1", "nameQuota 1", "NameSpace quota"},
		"SpaceQuota":   {"/1", "spaceQuota 1", "DiskSpace quota"},
		"ErasureCoded": {"/1", erasureCoded, "is erasure-coded"},
		"Cold":         {"/1", "storagePolicy COLD", "storage policy COLD"},
		"LongKey":      {"/1", "encryptionKey 256", "not 128-bit AES"},
	} {
		t.Run(name, func(t *testing.T) {
			l := s.configure(t, "proxyUser = etl")
			l.set("", "mode 777")
			l.set(tc.below, tc.setting)
			l.start()
			l.deliver(30)
			l.deliver(30)
			assert.EqualValues(t, 20, l.count("SINK.out", "DeadLetterCount"))
			l.stop()
			assert.Equal(t, 20, strings.Count(l.deadLetters(), "\n"))
			assert.Contains(t, l.deadLetters(), tc.reason)
			assert.EqualValues(t, 40, l.eventsBelow(l.dir))
			_, inUse := l.files()
			assert.Empty(t, inUse)
			if name == "Forbidden" {
				l.set(tc.below, "mode 777")
				l.replayFromAnEmptyDisk()
				assert.Empty(t, l.deadLetters())
				assert.Zero(t, l.verify())
			}
		})
	}
}

func (s *faultSite) allDirectoriesAreRefused(t *testing.T) {
	for name, tc := range map[string]struct{ wrong, right string }{
		"Forbidden": {"mode 755", "mode 777"},
		"Quota":     {"spaceQuota 1", "spaceQuota 100000000000"},
	} {
		t.Run(name, func(t *testing.T) {
			l := s.configure(t, "proxyUser = etl")
			l.set("", tc.wrong)
			l.start()
			l.send(300)
			l.awaitLog("component is failing")
			l.set("", tc.right)
			l.awaitDrained()
			l.stop()
			assert.Zero(t, l.verify())
		})
	}
}

func (s *faultSite) erasureCodedAfterTheFirstFile(t *testing.T) {
	l := s.startAgent(t, "path = /"+t.Name(), "rollCount = 10")
	l.deliver(10)
	l.set("", erasureCoded)
	l.send(10)
	l.awaitLog("is erasure-coded")
	assert.EqualValues(t, 10, l.count("CHANNEL.disk", "ChannelSize"))
	l.set("", "erasureCoding replication")
	l.awaitDrained()
	l.stop()
	assert.Zero(t, l.verify())
}

func (s *faultSite) probeNamesTheCause(t *testing.T) {
	for name, tc := range map[string]struct {
		settings []string
		fails    bool
		says     string
	}{
		"Hot":          {[]string{"storagePolicy HOT"}, false, ""},
		"Cold":         {[]string{"storagePolicy COLD"}, true, "storage policy COLD"},
		"AllSSD":       {[]string{"storagePolicy ALL_SSD"}, true, "storage policy ALL_SSD"},
		"ErasureCoded": {[]string{erasureCoded}, true, "is erasure-coded"},
		"ShortKey":     {[]string{"encryptionKey 128", "file f"}, false, ""},
		"LongKey":      {[]string{"encryptionKey 256", "file f"}, true, "not 128-bit AES"},
		"EmptyZone":    {[]string{"encryptionKey 256"}, false, "only 128-bit AES keys work"},
	} {
		t.Run(name, func(t *testing.T) {
			l := s.configure(t, "path = /"+t.Name()+"/inherits/%{bucket}")
			for _, setting := range tc.settings {
				l.set("", setting)
			}
			out, err := l.probe()
			assert.Equal(t, tc.fails, err != nil, out)
			assert.Contains(t, out, tc.says)
		})
	}
}

func (s *faultSite) ignoredStoragePolicyIsACondition(t *testing.T) {
	l := s.configure(t)
	l.set("", "storagePolicy ALL_SSD")
	l.start()
	l.deliver(30)
	l.awaitLog("storage policy ALL_SSD")
	l.stop()
	assert.Zero(t, l.verify())
}

func (s *faultSite) encryptionZoneWorks(t *testing.T) {
	l := s.configure(t)
	l.set("", "encryptionKey 128")
	l.start()
	l.deliver(30)
	l.deliver(3000)
	l.stop()
	assert.Zero(t, l.verify())
}

func (s *faultSite) removedDirectoryLosesNothingLater(t *testing.T) {
	for name, remove := range map[string]func(*faultRun){
		"Deleted": func(l *faultRun) { require.NoError(l.t, s.Delete(l.t.Context(), l.dir)) },
		"Trashed": func(l *faultRun) { l.set("", "movedTo /trash") },
	} {
		t.Run(name, func(t *testing.T) {
			l := s.startAgent(t)
			l.deliver(30)
			remove(l)
			l.deliver(60)
			l.awaitLog("output_deleted")
			l.stop()
			assert.EqualValues(t, 60, l.eventsBelow(l.dir))
		})
	}
}

// withSite returns s with other site files: core-site.xml includes the cluster's, and adds properties.
func (s *faultSite) withSite(t *testing.T, properties string) *faultSite {
	t.Helper()
	dir, site := t.TempDir(), *s
	text := `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">` +
		`<xi:include href="` + s.ConfDir + `/core-site.xml"/><xi:include href="` + s.ConfDir + `/hdfs-site.xml"/>` +
		properties + `</configuration>`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte(text), 0o600))
	site.args = append([]string{"-c", dir}, s.args[2:]...)
	return &site
}

func (s *faultSite) includedDefaultFSIsUsed(t *testing.T) {
	// If it went to the local disk, this path would still be the test's own.
	dir := t.TempDir()
	l := s.withSite(t, "").startAgent(t, "path = "+dir+"/%{bucket}")
	l.dir = dir
	l.deliver(30)
	l.stop()
	assert.Zero(t, l.verify())
}

func TestHDFSLateBlockReports(t *testing.T) {
	s := startFaultSite(t, hadoop.Options{Settings: map[string]string{
		"dfs.blocksize": "1m", "dfs.blockreport.incremental.intervalMsec": "500",
	}})
	plain := func(t *testing.T, keys ...string) *faultRun {
		t.Helper()
		return s.startAgent(t, append(keys, "path = /"+t.Name(), "fileType = DataStream", "codeC = ", "idleTimeout = 1")...)
	}
	// A NameNode ignores a file's last block until the previous block has been reported.
	t.Run("FilesEndJustPastABlock", func(t *testing.T) {
		l := plain(t, "rollSize = 1048600")
		for range 8 {
			l.deliver(1300)
		}
		assert.Zero(t, l.verify())
	})
	t.Run("AnEventSpansManyBlocks", func(t *testing.T) {
		l := plain(t)
		require.NoError(t, l.client.Append(t.Context(), event.NewText("0 "+strings.Repeat("x", 6<<20)+"$", nil)))
		l.sent = 1
		l.awaitDrained()
		assert.Zero(t, l.verify())
		assert.NotContains(t, l.agent.Log(), "component is failing")
	})
}
