package rpcclient_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/rpcclient"
)

func TestTheManualHasEveryKeyWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../docs/sdk/client-keys.md")
	require.NoError(t, err)
	tlsPage, err := os.ReadFile("../docs/tls.md")
	require.NoError(t, err)
	for _, key := range rpcclient.Keys() {
		row := regexp.MustCompile("(?m)^\\| `" + regexp.QuoteMeta(key.Name) + "[^`]*` \\|([^|]*)").FindSubmatch(page)
		if row == nil {
			require.Contains(t, string(tlsPage), "`"+key.Name+"`")
		} else {
			require.Contains(t, string(row[1]), key.Default, key.Name)
		}
	}
}

func TestASenderLinksNoServerAndNoTestHelper(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../producer", "../sloghandler").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(out))
	require.Contains(t, packages, "example.com/millrace/sloghandler")
	// Package testing is not listed, because Thrift imports it before 0.25.
	unwanted := regexp.MustCompile(`testify|goleak|rapid|millrace/.*(test|fakedisk|rpcserver)`)
	for _, name := range packages {
		require.NotRegexp(t, unwanted, name)
	}
}
