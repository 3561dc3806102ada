package source

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func writeContainerLog(t *testing.T, logDir, name, text string) {
	t.Helper()
	path := filepath.Join(logDir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestKubernetesNamesTheContainerAndMarksOtherLines(t *testing.T) {
	dir := t.TempDir()
	r := start(t, "kubernetes", props{"logDir": dir}, nil)
	writeContainerLog(t, dir, "shop_web-1_uid/app/3.log", "1970-01-01T00:00:01.5Z stderr P he\n1970-01-01T00:00:02Z stderr F llo\nother\n")
	r.await(func() bool { return len(r.events()) == 2 })
	require.Equal(t, event.Event{Body: []byte("hello"), Headers: event.Headers{
		{Key: "namespace", Value: "shop"}, {Key: "pod", Value: "web-1"}, {Key: "container", Value: "app"},
		{Key: "stream", Value: "stderr"}, {Key: "timestamp", Value: "1500"},
	}}, r.events()[0])
	require.Equal(t, "other", string(r.events()[1].Body))
	require.Contains(t, r.events()[1].Headers, event.Header{Key: headerMalformedEntry, Value: "true"})
	require.EqualValues(t, 1, r.figure("MalformedLineCount"))
}

func TestKubernetesSelectsContainersAndLeavesOutItsOwn(t *testing.T) {
	hostname, err := os.Hostname()
	require.NoError(t, err)
	for _, includeOwn := range []string{"false", "true"} {
		r, err := build(t, "kubernetes", props{
			"logDir": "/pods", "includeNamespaces": "Shop-*, db", "excludePods": "*-test", "excludeContainers": "proxy", "includeOwnLog": includeOwn,
		})
		require.NoError(t, err)
		for dir, want := range map[string]bool{
			"shop-eu_web_1/app": true, "db_pg_2/pg": true, "db_" + hostname + "_3/agent": includeOwn == "true",
			"other_web_1/app": false, "db_web-test_1/app": false, "db_web_1/proxy": false, "lost+found/x": false,
		} {
			require.Equal(t, want, r.source.(*kubernetes).opts.Follows(filepath.Join("/pods", dir, "0.log")), dir)
		}
	}
	_, err = build(t, "kubernetes", props{"excludePods": "^web-.+"})
	require.ErrorContains(t, err, "excludePods")
}
