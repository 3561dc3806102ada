//go:build unix

package crash_test

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

var spoolRounds = flag.Int("spool-rounds", 6, "times that a program with a spool is killed under load")

const (
	// spoolerArg makes the test binary the program that is killed.
	spoolerArg     = "spooler"
	spoolerCallers = 16
)

func init() {
	if len(os.Args) == 5 && os.Args[1] == spoolerArg {
		log.Fatal(runSpooler(os.Args[2], os.Args[3], os.Args[4]))
	}
}

func openSpool(dir, addr string) (*producer.Producer, rpcclient.RpcClient, error) {
	client, err := rpcclient.NewAvro(addr, rpcclient.WithLogger(quiet))
	if err != nil {
		return nil, nil, err
	}
	p, err := producer.Open(client, producer.Config{SpoolDir: dir, SpoolMaxBytes: 32 << 20})
	return p, client, err
}

// runSpooler sends until it is killed, and prints a stream's number each time that
// Send returns nil for it.
func runSpooler(dir, addr, round string) error {
	number, err := strconv.Atoi(round)
	if err != nil {
		return err
	}
	p, _, err := openSpool(dir, addr)
	if err != nil {
		return err
	}
	failed := make(chan error)
	for caller := range spoolerCallers {
		go func() {
			stream := number*spoolerCallers + caller
			var err error
			for n := 0; err == nil; n++ {
				if err = p.Send(context.Background(), numbered(stream, n)); err == nil {
					_, err = fmt.Println(stream)
				}
			}
			failed <- err
		}()
	}
	return <-failed
}

func TestKillingAProducerLosesNoSpooledEvent(t *testing.T) {
	t.Parallel()
	dir, random, ledger := t.TempDir(), rand.New(rand.NewPCG(*seed, 0)), newLedger()
	up := testserver.New(t, testserver.WithHandler(ledger), testserver.WithLogger(quiet))
	hung := testserver.New(t, testserver.WithLogger(quiet))
	hung.Inject(testserver.Hang)

	for round := range *spoolRounds {
		agent := up
		if round%3 == 1 || round == *spoolRounds-1 { // a backlog grows
			agent = hung
		}
		if random.IntN(4) == 0 { // during the recovery from the last kill
			killSpooler(t, ledger, 0, time.Duration(random.Int64N(20e6)), dir, agent.Addr(), strconv.Itoa(2*round))
		}
		killSpooler(t, ledger, 1000+random.IntN(5000), time.Duration(random.Int64N(3e6)), dir, agent.Addr(), strconv.Itoa(2*round+1))
	}

	p, client, err := openSpool(dir, up.Addr())
	require.NoError(t, err)
	require.NoError(t, p.Close(t.Context()))
	require.NoError(t, client.Close())
	require.Positive(t, p.Stats().Recovered)
	require.Zero(t, p.Stats().Damaged)
	summary, err := ledger.balance()
	require.NoError(t, err, "seed %d", *seed)
	t.Logf("%d rounds: %s", *spoolRounds, summary)
}

// killSpooler runs the program, and kills it a delay after it has sent that many events.
func killSpooler(t *testing.T, ledger *ledger, events int, delay time.Duration, args ...string) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	ctx, kill := context.WithTimeout(t.Context(), 5*time.Minute)
	defer kill()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, self, append([]string{spoolerArg}, args...)...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	for lines := bufio.NewScanner(stdout); ; events-- {
		if events == 0 {
			time.AfterFunc(delay, kill)
		}
		if !lines.Scan() {
			break
		}
		stream, err := strconv.Atoi(lines.Text())
		require.NoError(t, err)
		ledger.acknowledge(stream, 1)
	}
	require.Error(t, cmd.Wait())
	require.Equal(t, syscall.SIGKILL, cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), stderr.String())
	require.LessOrEqual(t, events, 0, "it stalled\n%s", &stderr)
	require.NotContains(t, stderr.String(), "ERROR")
}
