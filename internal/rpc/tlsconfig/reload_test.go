package tlsconfig_test

import (
	"crypto/tls"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
)

func TestRenewedFilesApplyToTheNextHandshake(t *testing.T) {
	clientDir, serverDir := t.TempDir(), t.TempDir()
	write := func(ca *testcert.CA, dir string, id testcert.Identity) props {
		return props{"keystore": keystore(t, dir, id, testcert.PEM), "truststore": truststore(t, dir, ca, testcert.JKS)}
	}
	old, renewed := testcert.NewCA(), testcert.NewCA()
	srv := server(t, write(old, serverDir, old.Server()))
	current, err := settings(t, write(old, clientDir, old.Client("app"))).Client(quiet)
	require.NoError(t, err)
	mustConnect(t, current(), srv)

	write(renewed, serverDir, renewed.Server())
	require.Error(t, connect(t, current(), srv).clientErr)
	require.Error(t, connect(t, renewed.ClientConfig(old.Client("app")), srv).serverErr)

	write(renewed, clientDir, renewed.Client("app"))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { current() })
	}
	mustConnect(t, current(), srv)
	wg.Wait()
}

func TestABrokenRenewalKeepsTheLastGoodFileAndLogsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca, dir := testcert.NewCA(), t.TempDir()
		first := ca.Server()
		path := keystore(t, dir, first, testcert.PEM)
		log, logged := newLog()
		srv, err := settings(t, props{"keystore": path}).Server(log)
		require.NoError(t, err)
		requireServes := func(id testcert.Identity, warnings int) {
			for range 3 {
				cfg, err := srv.GetConfigForClient(new(tls.ClientHelloInfo))
				require.NoError(t, err)
				require.Equal(t, id.Leaf.Raw, cfg.Certificates[0].Leaf.Raw)
				time.Sleep(time.Minute)
			}
			require.Equal(t, warnings, strings.Count(logged.String(), "level=WARN"), logged)
		}

		require.NoError(t, os.Truncate(path, 300))
		requireServes(first, 1)
		require.NoError(t, os.Remove(path))
		requireServes(first, 2)
		keystore(t, dir, ca.Expired().Server(), testcert.PEM)
		requireServes(first, 3)

		second := ca.Server()
		keystore(t, dir, second, testcert.PEM)
		requireServes(second, 3)
		require.Equal(t, 1, strings.Count(logged.String(), "level=INFO"))
	})
}
