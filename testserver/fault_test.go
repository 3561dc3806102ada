package testserver_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestEachFaultHasItsEffectOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		fault           testserver.Fault
		fails           bool
		inDoubt, stored int
		takes           time.Duration
	}{
		"none":        {stored: 1},
		"reject":      {fault: testserver.Reject, fails: true},
		"delay":       {fault: testserver.Delay(time.Second), stored: 1, takes: time.Second},
		"hang":        {fault: testserver.Hang, fails: true, inDoubt: 1, takes: 20 * time.Second},
		"drop":        {fault: testserver.Drop, fails: true, inDoubt: 1},
		"lose answer": {fault: testserver.LoseAnswer, fails: true, inDoubt: 1, stored: 1},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, s *testserver.Server, client rpcclient.RpcClient) {
				t.Helper()
				s.InjectNext(1, tc.fault)
				start := time.Now()
				err := client.Append(t.Context(), hello)
				if tc.fails {
					var failure *rpcclient.DeliveryError
					require.ErrorAs(t, err, &failure)
					require.Equal(t, tc.inDoubt, failure.InDoubt)
				} else {
					require.NoError(t, err)
				}
				require.Equal(t, tc.takes, time.Since(start))
				require.Len(t, s.Events(), tc.stored)
				require.NoError(t, client.Append(t.Context(), hello))
				require.Equal(t, []int{1, 1}, s.Calls())
			})
		})
	}
}

func TestCountedFaultsComeBeforeTheStandingOneAndSpareProbes(t *testing.T) {
	inMemory(t, func(t *testing.T, s *testserver.Server, client rpcclient.RpcClient) {
		t.Helper()
		s.Inject(testserver.Reject)
		s.InjectNext(2, testserver.Fault{})
		s.InjectNext(0, testserver.Hang)
		s.InjectNext(1, testserver.Delay(time.Second))
		require.NoError(t, client.(rpcclient.Prober).Probe(t.Context()))
		for _, rejected := range []bool{false, false, false, true, true} {
			require.Equal(t, rejected, client.Append(t.Context(), hello) != nil)
		}
		require.Len(t, s.Calls(), 5)

		s.Inject(testserver.Drop)
		require.Error(t, client.(rpcclient.Prober).Probe(t.Context()))
		s.InjectNext(1, testserver.Reject)
		s.Clear()
		require.NoError(t, client.Append(t.Context(), hello))
	})
}

func TestAHeldCallIsStoredOnClearAndLostOnStop(t *testing.T) {
	for name, fault := range map[string]testserver.Fault{"hang": testserver.Hang, "delay": testserver.Delay(time.Hour)} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, s *testserver.Server, client rpcclient.RpcClient) {
				t.Helper()
				result := make(chan error)
				for i, release := range []func(){s.Clear, s.Stop} {
					s.Inject(fault)
					go func() { result <- client.Append(t.Context(), hello) }()
					require.NoError(t, s.WaitCalls(t.Context(), i+1))
					release()
					require.Equal(t, i == 0, <-result == nil)
					require.Len(t, s.Events(), 1)
				}
			})
		})
	}
}
