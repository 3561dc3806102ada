package scale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/loopback"
)

// A hostChoice is how a client picks among its hosts, and how many of them are dead.
type hostChoice struct {
	balance  bool // rather than fail over
	halfDead bool // nothing listens on the first half
}

// hostsCase measures a client, whose hosts are in this process.
func hostsCase(title string, choice hostChoice, sizes ...int) scaleCase {
	return scaleCase{"hosts, " + title, sizes, func(ctx context.Context, h *harness.Harness, who harness.Contender, hosts int) (measure.Trial, error) {
		send := func(ctx context.Context, addrs []string) (measure.Sample, error) {
			return h.RunMillrace(ctx, cell, strings.Join(addrs, ","), loadDuration(h), "--balance="+strconv.FormatBool(choice.balance))
		}
		var err error
		if who.Java {
			_, err = h.WarmAgent(ctx, cell)
			send = func(ctx context.Context, addrs []string) (measure.Sample, error) {
				return h.RunJava(ctx, cell, choice.javaKeys(addrs), flume.Load{Duration: choice.javaDuration(h)})
			}
		}
		return func(ctx context.Context) (measure.Sample, error) { return choice.measure(ctx, h, hosts, send) }, err
	}}
}

// measure starts the hosts, and gives send their addresses.
func (c hostChoice) measure(ctx context.Context, h *harness.Harness, hosts int, send func(context.Context, []string) (measure.Sample, error)) (measure.Sample, error) {
	h = h.Scope()
	defer h.Close()
	dead := 0
	if c.halfDead {
		dead = hosts / 2
	}
	deadAddrs, addrsErr := loopback.FreeAddrs(dead)
	live, err := h.StartReceiver(hosts - dead)
	if err := errors.Join(addrsErr, err); err != nil {
		return measure.Sample{}, err
	}
	s, err := send(ctx, slices.Concat(deadAddrs, live.Addrs))
	return s, cmp.Or(err, measure.CheckCounts(s.Events, int64(live.Stats().Events)))
}

// javaDuration is longer for load balancing, because Java is slow to open its many connections, which would dominate a short run.
func (c hostChoice) javaDuration(h *harness.Harness) time.Duration {
	if c.balance {
		return 4 * loadDuration(h)
	}
	return loadDuration(h)
}

func (c hostChoice) javaKeys(addrs []string) map[string]string {
	keys := map[string]string{"client.type": "default_failover"}
	if c.balance {
		keys["client.type"], keys["backoff"] = "default_loadbalance", "true"
	}
	for i, addr := range addrs {
		name := fmt.Sprint("h", i)
		keys["hosts"], keys["hosts."+name] = strings.TrimSpace(keys["hosts"]+" "+name), addr
	}
	return keys
}
