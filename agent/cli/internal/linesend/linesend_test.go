package linesend_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/cli/internal/linesend"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const retryFor = 10 * time.Second

// A rig is a sender and its agent, on the clock of synctest.
type rig struct {
	linesend.Sender
	t           *testing.T
	agent       *testserver.Server
	stop, abort context.CancelFunc
	done        chan struct{}
	progress    linesend.Progress
	err         error
}

func newRig(t *testing.T, props rpcclient.Properties) *rig {
	t.Helper()
	quiet, network := slog.New(slog.DiscardHandler), new(testserver.Network)
	agent := testserver.New(t, testserver.WithNetwork(network))
	all := agent.Properties()
	maps.Copy(all, props)
	client, err := rpcclient.New(all, rpcclient.WithDialer(network.Dial), rpcclient.WithLogger(quiet))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return &rig{Sender: linesend.Sender{Client: client, RetryFor: retryFor, Logger: quiet}, t: t, agent: agent}
}

func (r *rig) start(stdin io.Reader) {
	inputs, err := linesend.NewInputs(nil, stdin)
	require.NoError(r.t, err)
	var stop, abort context.Context
	stop, r.stop = context.WithCancel(r.t.Context())
	abort, r.abort = context.WithCancel(r.t.Context())
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		r.progress, r.err = r.Run(stop, abort, inputs)
	}()
}

// pipe starts a run on a pipe that stays open, and returns a way to write to it.
func (r *rig) pipe() (write func(string)) {
	out, in := io.Pipe()
	r.t.Cleanup(func() { require.NoError(r.t, in.Close()) })
	r.start(out)
	return func(text string) {
		_, err := io.WriteString(in, text)
		require.NoError(r.t, err)
		synctest.Wait()
	}
}

func (r *rig) wait() error {
	<-r.done
	return r.err
}

func (r *rig) awaitStored(n int) {
	ctx, cancel := context.WithTimeout(r.t.Context(), retryFor)
	defer cancel()
	_, err := r.agent.Wait(ctx, n)
	require.NoError(r.t, err)
	synctest.Wait()
}

func (r *rig) bodies() (bodies []string) {
	for _, e := range r.agent.Events() {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	huge := strings.Repeat("x", 5<<20)
	for name, tc := range map[string]struct {
		input string
		want  []string
	}{
		"nothing":         {"", nil},
		"CRLF":            {"a\r\n\r\nb", []string{"a", "", "b"}},
		"not UTF-8":       {"\xff\xe9\x00\n\xfe", []string{"\xff\xe9\x00", "\xfe"}},
		"UTF-8 BOM":       {"\ufeffa\xff\n\ufeffb\n", []string{"a\xff", "\ufeffb"}},
		"only a BOM":      {"\ufeff", nil},
		"UTF-16 with BOM": {"\xff\xfe\xe9\x00\r\x00\n\x00b\x00", []string{"é", "b"}},
		"megabytes":       {"a\n" + huge + "\nb\n", []string{"a", huge, "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, nil)
				r.start(strings.NewReader(tc.input))
				require.NoError(t, r.wait())
				require.Equal(t, tc.want, r.bodies())
			})
		})
	}
}

func TestLinesBeforeABadOneAreStored(t *testing.T) {
	const two = `{"body":"12345678"}` + "\n \n" + `{"body":""}` + "\n"
	for name, tc := range map[string]struct {
		json  bool
		input io.Reader
		want  string
	}{
		"too long":       {false, strings.NewReader("12345678\r\n\n123456789\nnext\n"), "standard input: line 3: event too large: max-event-size is 10 bytes"},
		"read error":     {false, io.MultiReader(strings.NewReader("12345678\n\nhal"), iotest.ErrReader(io.ErrClosedPipe)), "closed pipe"},
		"JSON too large": {true, strings.NewReader(two + `{"body":"123456789"}`), "line 4: event too large"},
		"not JSON":       {true, strings.NewReader(two + "text"), "line 4: want a JSON object"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, rpcclient.Properties{"max-event-size": "10"})
				r.JSON = tc.json
				r.Headers.Set("k", "v")
				r.start(tc.input)
				require.ErrorContains(t, r.wait(), tc.want)
				require.Equal(t, []string{"12345678", ""}, r.bodies())
				require.Equal(t, linesend.Progress{Stored: 2}, r.progress)
			})
		})
	}
}

func TestAQuietPipeRidesOutARestartAndNeverGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		write := r.pipe()
		write("a\n")
		r.awaitStored(1)

		r.agent.Stop()
		time.Sleep(100 * retryFor)
		write("b\n")
		time.Sleep(retryFor / 4)
		require.NoError(t, r.agent.Start())
		r.awaitStored(2)
		time.Sleep(100 * retryFor)

		r.stop()
		require.ErrorIs(t, r.wait(), linesend.ErrInterrupted)
		require.Equal(t, []string{"a", "b"}, r.bodies())
	})
}

func TestGivesUpOnTimeWhileBlockedReading(t *testing.T) {
	for name, tc := range map[string]struct {
		fault   testserver.Fault
		want    string
		inDoubt int
	}{
		"full": {testserver.Reject, "gave up after 10s with no progress", 0},
		"hung": {testserver.Hang, "gave up after 10s with no response", 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, nil)
				write := r.pipe()
				write("a\n")
				r.awaitStored(1)
				r.agent.Inject(tc.fault)
				began := time.Now()
				write("b\nc\n")
				require.ErrorContains(t, r.wait(), tc.want)
				require.WithinDuration(t, began.Add(retryFor), time.Now(), 100*time.Millisecond)
				require.Equal(t, linesend.Progress{Stored: 1, InDoubt: tc.inDoubt}, r.progress)
			})
		})
	}
}

func TestSlowProgressIsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, rpcclient.Properties{"batch-size": "1"})
		r.agent.Inject(testserver.Delay(retryFor * 9 / 10))
		r.start(strings.NewReader("a\nb\nc\n"))
		require.NoError(t, r.wait())
	})
}

func TestNoRetryMeansOneTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.RetryFor = 0
		r.agent.InjectNext(1, testserver.Reject)
		r.pipe()("a\n")
		require.ErrorIs(t, r.wait(), rpcclient.ErrRejected)
		require.Equal(t, []int{1}, r.agent.Calls())
	})
}

func TestStopStoresEveryWholeLineThatWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		const lineSize = 8
		var text strings.Builder
		for i := range 200_000 {
			fmt.Fprintf(&text, "%07d\n", i)
		}
		input := strings.NewReader(text.String())
		r.agent.Inject(testserver.Hang)
		r.start(input)
		synctest.Wait()
		require.NotZero(t, input.Len(), "the buffer is bounded")

		r.stop()
		synctest.Wait()
		r.agent.Clear()
		require.ErrorIs(t, r.wait(), linesend.ErrInterrupted)
		require.Len(t, r.agent.Events(), (text.Len()-input.Len())/lineSize)
		require.EqualValues(t, len(r.agent.Events()), r.progress.Stored)
	})
}

func TestAbortDoesNotWaitForTheAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.agent.Inject(testserver.Hang)
		r.pipe()("a\n")
		began := time.Now()
		r.stop()
		synctest.Wait()
		r.abort()
		require.EqualError(t, r.wait(), "interrupted")
		require.Zero(t, time.Since(began))
		require.Equal(t, linesend.Progress{InDoubt: 1}, r.progress)
	})
}

func TestHugeLinesKeepTheirPlaceThroughRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		want := []string{"a", strings.Repeat("b", 2<<20), strings.Repeat("c", 3<<20), "", "d"}
		r.agent.InjectNext(1, testserver.Delay(time.Millisecond))
		r.agent.InjectNext(4, testserver.Reject)
		r.start(strings.NewReader(strings.Join(want, "\n")))
		require.NoError(t, r.wait())
		require.True(t, slices.Equal(want, r.bodies()))
		require.Equal(t, linesend.Progress{Stored: 5}, r.progress)
	})
}

func TestAHugeLineThatIsGivenUpLeavesNothingInItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.agent.InjectNext(1, testserver.Delay(time.Millisecond))
		r.agent.Inject(testserver.Reject)
		r.start(strings.NewReader("a\n" + strings.Repeat("b", 2<<20) + "\nc"))
		require.ErrorIs(t, r.wait(), rpcclient.ErrRejected)
		require.Equal(t, []string{"a"}, r.bodies())
		require.Equal(t, linesend.Progress{Stored: 1}, r.progress)
	})
}

// A sink takes every event and keeps none.
type sink struct{ rpcclient.RpcClient }

func (sink) AppendBatch(context.Context, []event.Event) error { return nil }
func (sink) BatchSize() int                                   { return 100 }

func TestHugeLinesAreHeldOnce(t *testing.T) {
	const size = 15_000_000
	text := strings.Repeat(strings.Repeat("x", size)+"\n", 3)
	inputs, err := linesend.NewInputs(nil, strings.NewReader(text))
	require.NoError(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	progress, err := linesend.Sender{Client: sink{}, Logger: slog.New(slog.DiscardHandler)}.Run(t.Context(), t.Context(), inputs)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.EqualValues(t, 3, progress.Stored)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size*3/2))
}
