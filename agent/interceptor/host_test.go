package interceptor

import (
	"context"
	"net/netip"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/thishost"
)

type fakeResolver struct {
	hangs   bool
	lookUps int
}

func (f *fakeResolver) LookupNetIP(ctx context.Context, _, _ string) ([]netip.Addr, error) {
	f.lookUps++
	if f.hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return []netip.Addr{netip.MustParseAddr("2001:db8::7"), netip.MustParseAddr("::ffff:192.0.2.7")}, nil
}

func (*fakeResolver) LookupAddr(context.Context, string) ([]string, error) {
	return []string{"web7.example.com."}, nil
}

func buildHost(t *testing.T, p props, resolver *fakeResolver) *rig {
	t.Helper()
	r := build(t, "host", p)
	r.Interceptor.(*host).resolver = resolver
	return r
}

func TestHostIsLookedUpOnceAtTheFirstEvent(t *testing.T) {
	resolver := &fakeResolver{}
	r := buildHost(t, nil, resolver)
	for range 2 {
		assert.Equal(t, headers{"host": "192.0.2.7"}, r.pass(t, "", headers{"host": "old"}).Headers.Map())
	}
	assert.Equal(t, 1, resolver.lookUps)

	r = buildHost(t, props{"useIP": "false", "hostHeader": "from"}, resolver)
	assert.Equal(t, headers{"from": "web7.example.com"}, r.pass(t, "", nil).Headers.Map())
}

func TestHostDoesWithoutAHungResolver(t *testing.T) {
	name, err := os.Hostname()
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		r := buildHost(t, props{"useIP": "false"}, &fakeResolver{hangs: true})
		assert.Equal(t, headers{"host": name}, r.pass(t, "", nil).Headers.Map())
		assert.Equal(t, thishost.Timeout, time.Since(start))
		assert.Contains(t, r.log.String(), "using="+name)

		r = buildHost(t, nil, &fakeResolver{hangs: true})
		_, err := netip.ParseAddr(r.pass(t, "", nil).Headers.Map()["host"])
		assert.NoError(t, err)
	})
}
