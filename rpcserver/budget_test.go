package rpcserver_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcserver"
)

// These are the default limits at a sixteenth of their size.
const (
	total     = 16 << 20
	largeCall = 3 << 20
)

var scaled = rpcserver.Limits{TotalBytes: total, CallBytes: total / 4}

func sized(n int) event.Event { return event.Event{Body: make([]byte, n)} }

// dribble sends data in parts with a pause before each, so that calls overlap.
func dribble(p *peer, data []byte, part int, pause time.Duration) {
	go func() {
		for chunk := range slices.Chunk(data, part) {
			select {
			case <-time.After(pause):
			case <-p.t.Context().Done():
			}
			if _, err := p.out.Write(chunk); err != nil {
				return
			}
		}
	}()
}

// javaPieces splits an Avro frame as Java does.
func javaPieces(t *testing.T, frame []byte) []byte {
	t.Helper()
	f := wiretest.Unframe(t, avro.Codec{}, frame)
	const header = 13 // Java puts the metadata and the name in a piece of their own
	return wiretest.NettyFrame(f.Serial, slices.AppendSeq([][]byte{f.Message[:header]}, slices.Chunk(f.Message[header:], 8<<10))...)
}

func TestLargeCallsThatTogetherExceedTheBudgetAllFinishWithinIt(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		held := make(gate)
		r := serve(t, &rpcserver.Server{Limits: scaled, Handler: held})
		var peers []*peer
		for range 12 {
			p := r.connect(codec)
			dribble(p, p.encode(sized(largeCall)), 256<<10, 10*time.Millisecond)
			peers = append(peers, p)
		}
		time.Sleep(30 * time.Second)
		require.InDelta(t, total-largeCall/2, r.BudgetInUse(), largeCall/2, "slow handlers fill the budget, and no more")
		close(held)
		for _, p := range peers {
			require.Equal(t, "OK", p.answer().Status)
		}
		require.Zero(t, r.BudgetInUse())
		require.Empty(t, r.logged())
	})
}

func TestStalledLargeCallsBlockNoSmallOneAndNoLargeOneForLong(t *testing.T) {
	for name, pause := range map[string]time.Duration{"silent": time.Hour, "trickling": 100 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := serve(t, &rpcserver.Server{Limits: scaled})
				stalled := callOfSize(largeCall)
				for range 8 {
					p := r.connect(thriftcodec.Compact)
					go func() {
						if _, err := p.out.Write(stalled[:largeCall-1000]); err == nil {
							dribble(p, stalled[largeCall-1000:], 1, pause)
						}
					}()
				}
				synctest.Wait()
				for _, tc := range []struct {
					size int
					wait time.Duration
				}{{100, 0}, {100_000, 0}, {largeCall / 2, 2 * time.Second}, {largeCall + 1, 16 * time.Second}} {
					start := time.Now()
					require.Equal(t, "OK", r.connect(avro.Codec{}).call(sized(tc.size)).Status)
					require.LessOrEqual(t, time.Since(start), tc.wait, "%d bytes", tc.size)
				}
				require.Contains(t, r.logged()[0], "16777216 bytes")
				require.Contains(t, r.logged()[0], "stalled")
			})
		})
	}
}

func TestASlowCallIsLeftAloneWhileNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := serve(t, &rpcserver.Server{Limits: scaled}).connect(avro.Codec{})
		dribble(p, p.encode(sized(largeCall)), largeCall/2, 20*time.Second)
		require.Equal(t, "OK", p.answer().Status)
	})
}

func TestACallWaitsForSpaceNoLongerThanItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, &rpcserver.Server{Limits: rpcserver.Limits{TotalBytes: 10_000}, Handler: make(gate)})
		r.connect(avro.Codec{}).send(sized(6000))
		synctest.Wait()
		p, start := r.connect(avro.Codec{}), time.Now()
		p.send(sized(6000))
		p.requireHangUp()
		require.Equal(t, time.Minute, time.Since(start))
		r.requireOneLine("timed out")
		r.connect(avro.Codec{}).send(sized(6000)) // still waiting when the server closes
		synctest.Wait()
	})
}

func TestALongQueueShedsItsLargestCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, &rpcserver.Server{Limits: scaled})
		stalled := callOfSize(largeCall)[:largeCall]
		for range 100 {
			send(r.dial(), stalled)
		}
		require.Contains(t, strings.Join(r.logged(), ""), "too many calls")
		require.Less(t, r.Stats().Connections, 80)
		require.Equal(t, "OK", r.connect(avro.Codec{}).call(sized(largeCall/2)).Status)
	})
}

func TestACallThatChangesSizeClassWakesThoseBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, &rpcserver.Server{Limits: scaled})
		const piece = 100_000 // in the middle size class, as the leader is until its third piece
		stalled := callOfSize(piece)[:piece]
		for range total / 8 / piece {
			send(r.dial(), stalled)
		}
		synctest.Wait()
		leader := r.dial()
		grower := wiretest.NettyFrame(1, make([]byte, 40_000), make([]byte, 40_000), make([]byte, largeCall))
		send(leader, grower[:79_000])
		synctest.Wait()
		p, start := r.connect(thriftcodec.Compact), time.Now()
		p.send(sized(piece))
		synctest.Wait()
		require.Empty(t, r.stored())
		send(leader, grower[79_000:largeCall])
		require.Equal(t, "OK", p.answer().Status)
		require.Zero(t, time.Since(start))
	})
}

func TestASmallCallInHandDoesNotStarveOneAsLargeAsTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, &rpcserver.Server{Limits: rpcserver.Limits{TotalBytes: 100_000}, Handler: rpcserver.HandlerFunc(holdSmallCalls)})
		r.connect(avro.Codec{}).send(sized(5000))
		synctest.Wait()
		require.Equal(t, "OK", r.connect(avro.Codec{}).call(sized(98_000)).Status)
	})
}

func holdSmallCalls(ctx context.Context, events call) error {
	if len(events[0].Body) < 10_000 {
		<-ctx.Done()
	}
	return nil
}

func TestAnyMixOfGoodCallsFinishesUnderOddLimits(t *testing.T) {
	for seed, limit := range []int{4000, 4096, 9999, 65_536, 300_001, 2 << 20, math.MaxInt} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				r := serve(t, &rpcserver.Server{
					Limits:  rpcserver.Limits{TotalBytes: limit, CallBytes: math.MaxInt},
					Handler: handlerFunc(func(c call) error { time.Sleep(time.Duration(len(c)) * time.Millisecond); return nil }),
				})
				var peers []*peer
				for i := range 50 {
					p := r.connect([]wire.Codec{avro.Codec{}, thriftcodec.Compact}[i%2])
					size := random.IntN(min(limit, 2<<20)-2000) >> random.IntN(12)
					data := p.encode(append(slices.Repeat(call{hello}, random.IntN(5)), sized(size))...)
					if i%4 == 0 {
						data = javaPieces(t, data)
					}
					dribble(p, data, len(data)/5+1, time.Duration(random.IntN(20))*time.Millisecond)
					peers = append(peers, p)
				}
				for _, p := range peers {
					require.Equal(t, "OK", p.answer().Status)
				}
				require.Zero(t, r.BudgetInUse())
			})
		})
	}
}

// stallSmall opens connections that each send nearly all of a small call.
func stallSmall(r *rig, connections int, firstCall bool) {
	stalled := callOfSize(60_000)[:59_000]
	conns := make([]net.Conn, connections)
	for i := range conns {
		conns[i] = r.dial()
		if firstCall {
			require.Equal(r.t, "OK", newPeer(r.t, thriftcodec.Compact, conns[i]).call(hello).Status)
		}
	}
	for _, conn := range conns {
		send(conn, stalled)
	}
	synctest.Wait()
}

func TestStalledSmallCallsDelayAGoodClientAtMostOnce(t *testing.T) {
	batch := wiretest.Standard(100)
	for name, tc := range map[string]struct {
		events               call
		known, stallersKnown bool // whether they have finished a call
		waits                int
	}{
		"a new client's single events":     {events: call{hello}, stallersKnown: true},
		"a known client's batches":         {events: batch, known: true},
		"a new client's batches":           {events: batch, waits: 1},
		"batches when known clients stall": {events: batch, known: true, stallersKnown: true, waits: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := serve(t, &rpcserver.Server{})
				good := r.connect(avro.Codec{})
				if tc.known {
					good.call(hello)
				}
				stallSmall(r, 2400, tc.stallersKnown)
				waits := 0
				for range 10 {
					start := time.Now()
					require.Equal(t, "OK", good.call(tc.events...).Status)
					if time.Since(start) > 0 {
						waits++
					}
					synctest.Wait()
					require.Less(t, r.BudgetInUse(), 65<<20)
				}
				require.Equal(t, tc.waits, waits)
			})
		})
	}
}
