package rpcclient_test

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testcert"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

// A stubResolver gives every name the same addresses, and fails until it has some.
type stubResolver struct {
	addresses atomic.Pointer[[]string]
	lookups   atomic.Int64
}

func (s *stubResolver) set(addresses ...string) { s.addresses.Store(&addresses) }

func (s *stubResolver) LookupHost(_ context.Context, host string) ([]string, error) {
	s.lookups.Add(1)
	if addresses := s.addresses.Load(); addresses != nil {
		return *addresses, nil
	}
	return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}

// pods are servers in memory that seem to share a port on different addresses.
type pods struct {
	rig     *rig
	servers []*testserver.Server
}

func (r *rig) pods(n int, opts ...testserver.Option) pods {
	p := pods{rig: r}
	for range n {
		p.servers = append(p.servers, r.server(opts...))
	}
	return p
}

func (pods) ip(i int) string { return fmt.Sprintf("127.0.1.%d", i+1) }

func (p pods) dial(ctx context.Context, network, address string) (net.Conn, error) {
	for i, s := range p.servers {
		if address == p.ip(i)+":4141" {
			return p.rig.dial(ctx, network, s.Addr())
		}
	}
	return nil, syscall.EHOSTUNREACH
}

// client returns one that has already resolved its name.
func (p pods) client(kind props, names *stubResolver, opts ...rpcclient.Option) rpcclient.RpcClient {
	opts = append(opts, rpcclient.WithResolver(names), rpcclient.WithDialer(p.dial))
	client := p.rig.client(merge(kind, props{"hosts": "dns:///flume.test:4141"}), opts...)
	p.rig.send(client, "first")
	synctest.Wait()
	return client
}

// shares sends n events and returns how many each server got.
func (p pods) shares(client rpcclient.RpcClient, n int) []int {
	shares := make([]int, len(p.servers))
	for i, s := range p.servers {
		shares[i] -= len(s.Calls())
	}
	p.rig.send(client, numbers(n)...)
	for i, s := range p.servers {
		shares[i] += len(s.Calls())
	}
	return shares
}

func TestANameStandsForEachOfItsAddresses(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods, names := r.pods(3), &stubResolver{}
		names.set(pods.ip(0), pods.ip(1), pods.ip(1))
		client := pods.client(balanced, names)
		require.Equal(r, []int{30, 30, 0}, pods.shares(client, 60))

		names.set(pods.ip(2), pods.ip(0), pods.ip(1))
		time.Sleep(29 * time.Second)
		require.Equal(r, []int{30, 30, 0}, pods.shares(client, 60))
		time.Sleep(2 * time.Second)
		require.Equal(r, []int{20, 20, 20}, pods.shares(client, 60))
		require.Equal(r, pods.ip(2), statsOf(client)[2].Host.Host)
		require.Equal(r, 1, pods.servers[0].Connections(), "an address that stays keeps its connection")
	})
}

func TestARemovedAddressFinishesItsCallsAndCloses(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods, names := r.pods(2), &stubResolver{}
		old := pods.servers[0]
		names.set(pods.ip(0))
		client := pods.client(balanced, names)
		time.Sleep(25 * time.Second)
		old.InjectNext(1, testserver.Delay(10*time.Second))
		slow := goAppend(r.Context(), client, "slow")
		names.set(pods.ip(1))

		time.Sleep(6 * time.Second)
		require.Equal(r, []int{0, 10}, pods.shares(client, 10))
		require.NoError(r, <-slow)
		synctest.Wait()
		require.Equal(r, []string{"first", "slow"}, bodies(old))
		require.Zero(r, old.Connections())
	})
}

func TestCloseEndsCallsToARemovedAddress(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods, names := r.pods(2), &stubResolver{}
		names.set(pods.ip(0))
		client := pods.client(props{"connect-timeout": "1h", "request-timeout": "1h"}, names)
		pods.servers[0].Inject(testserver.Hang)
		hung := goAppend(r.Context(), client, "x")
		names.set(pods.ip(1))
		time.Sleep(time.Minute)

		require.NoError(r, client.Close())
		require.ErrorIs(r, <-hung, rpcclient.ErrClosed)
	})
}

func TestAFailedOrEmptyLookUpKeepsTheLastGoodList(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods, names := r.pods(2), &stubResolver{}
		names.set(pods.ip(0), pods.ip(1))
		client := pods.client(balanced, names)
		for _, spoil := range []func(){func() { names.set() }, func() { names.addresses.Store(nil) }} {
			spoil()
			time.Sleep(5 * time.Minute)
			require.Equal(r, []int{5, 5}, pods.shares(client, 10))
		}
		require.Equal(r, 1, countLines(r, " name="))
	})
}

func TestAFailureBringsTheNextLookUpForward(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods, names := r.pods(2), &stubResolver{}
		names.set(pods.ip(0))
		client := pods.client(props{}, names)
		pods.servers[0].Stop()
		names.set(pods.ip(1))
		before := names.lookups.Load()
		for range 100 {
			require.Error(r, client.Append(r.Context(), text("x")))
		}
		time.Sleep(1100 * time.Millisecond)
		require.Equal(r, []int{0, 1}, pods.shares(client, 1))
		require.Equal(r, before+1, names.lookups.Load())
	})
}

func TestANameThatDoesNotResolveYetIsAnOrdinaryFailure(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods, names := r.pods(1), &stubResolver{}
		client := r.client(props{"hosts": "dns:///flume.test:4141"}, rpcclient.WithResolver(names), rpcclient.WithDialer(pods.dial))
		require.ErrorContains(r, client.Append(r.Context(), text("x")), "no such host")
		names.set(pods.ip(0))
		r.send(client, "y")
	})
}

func TestTLSChecksTheNameAndNotItsAddress(t *testing.T) {
	ca := testcert.NewCA()
	inBubble(t, func(r *rig) {
		pods, names := r.pods(2, testserver.WithTLSConfig(ca.ServerConfig(ca.Server("flume.test")))), &stubResolver{}
		names.set(pods.ip(0), pods.ip(1))
		client := pods.client(balanced, names, rpcclient.WithTLSConfig(ca.ClientConfig()))
		require.Equal(r, []int{5, 5}, pods.shares(client, 10))
	})
}

func TestTheFirstCallFailsOverAmongTheAddresses(t *testing.T) {
	for _, fault := range []testserver.Fault{testserver.Reject, testserver.Hang} {
		inBubble(t, func(r *rig) {
			pods, names := r.pods(2), &stubResolver{}
			pods.servers[0].Inject(fault)
			names.set(pods.ip(0), pods.ip(1))
			client := r.client(props{"hosts": "dns:///flume.test:4141"}, rpcclient.WithResolver(names), rpcclient.WithDialer(pods.dial))
			_, err := r.appendWithin(time.Second, client, "x")
			require.NoError(r, err)
			require.EqualValues(r, 1, statsOf(client)[1].Events)
		})
	}
}
