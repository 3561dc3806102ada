package main

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/event"
	"example.com/millrace/rpcserver"
)

const hostCallers = 8

// A hostChoice is how a client picks among its hosts, and what it finds.
type hostChoice struct {
	balance  bool // rather than fail over
	halfDead bool // nothing listens on the first half
}

// hostsCase measures a client, whose hosts are in this process.
func hostsCase(title string, choice hostChoice, sizes ...int) scaleCase {
	java := func(n int) preparer {
		return func(ctx context.Context, l *lab, c cell) (trial, error) {
			_, err := l.warmAgent(ctx, c)
			return choice.trial(n, func(ctx context.Context, addrs string) (sample, error) {
				return l.runJavaWith(ctx, c, choice.javaKeys(strings.Split(addrs, ",")), flume.Load{Duration: choice.javaLoad(l)})
			}), err
		}
	}
	ours := func(n int) preparer {
		return func(_ context.Context, l *lab, c cell) (trial, error) {
			return choice.trial(n, func(ctx context.Context, addrs string) (sample, error) {
				return l.runMillrace(ctx, c, addrs, l.scaleLoad(), "--balance="+strconv.FormatBool(choice.balance))
			}), nil
		}
	}
	return scaleCase{title: "hosts, " + title, sizes: sizes, java: java, ours: ours}
}

// trial gives send the addresses of n hosts, with commas between them.
func (h hostChoice) trial(n int, send client) trial {
	dead := 0
	if h.halfDead {
		dead = n / 2
	}
	return func(ctx context.Context) (sample, error) {
		return withHosts(n-dead, func(live *hostFarm) (sample, error) {
			addrs, err := loopback.FreePorts(dead)
			if err != nil {
				return sample{}, err
			}
			for i, port := range addrs {
				addrs[i] = "127.0.0.1:" + port
			}
			s, err := send(ctx, strings.Join(slices.Concat(addrs, live.addrs), ","))
			if err != nil {
				return sample{}, err
			}
			return s, checkCounts(s.acknowledged, int64(live.Stats().Events))
		})
	}
}

// javaLoad is long when Java has to open many connections, which is slow and would weigh too much.
func (h hostChoice) javaLoad(l *lab) time.Duration {
	if h.balance {
		return 4 * l.scaleLoad()
	}
	return l.scaleLoad()
}

func (h hostChoice) javaKeys(addrs []string) map[string]string {
	keys := map[string]string{"client.type": "default_failover"}
	if h.balance {
		keys["client.type"], keys["backoff"] = "default_loadbalance", "true"
	}
	for i, addr := range addrs {
		name := fmt.Sprint("h", i)
		keys["hosts"], keys["hosts."+name] = strings.TrimSpace(keys["hosts"]+" "+name), addr
	}
	return keys
}

// A hostFarm is one server on many ports, which keeps nothing.
type hostFarm struct {
	rpcserver.Server
	addrs []string
}

func withHosts(n int, use func(*hostFarm) (sample, error)) (sample, error) {
	farm := &hostFarm{Server: rpcserver.Server{
		Handler: rpcserver.HandlerFunc(func(context.Context, []event.Event) error { return nil }), ReuseEvents: true,
	}}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer farm.Close()
	for range n {
		listener, err := net.Listen("tcp", anyPort)
		if err != nil {
			return sample{}, err
		}
		farm.addrs = append(farm.addrs, listener.Addr().String())
		serving.Go(func() { _ = farm.Serve(listener) }) // a host that stops fails the client
	}
	return use(farm)
}
