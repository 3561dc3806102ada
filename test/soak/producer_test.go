//go:build soak && linux

package soak

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/kubelet"
	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

var (
	produceAs = flag.String("produce-as", "", "run as the producer of this name, and not as a test")
	produceTo = flag.String("produce-to", "", "that producer's hosts, the preferred first")
)

// produce responds to each line of its input with a report. At the end of its input
// it closes the producer, and prints how many events that accepted.
func produce() error {
	client, err := rpcclient.New(rpcclient.Properties{"client.type": "default_failover", "hosts": *produceTo}, rpcclient.WithLogger(quiet))
	if err != nil {
		return err
	}
	defer client.Close()
	p := producer.New(client, producer.Config{Logger: quiet})

	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
			if err := writeReport(os.Stdout); err != nil {
				log.Fatal(err)
			}
		}
	}()
	sent := 0
	err = pace(ctx, func(lines int) error {
		for range lines {
			if err := p.Send(context.Background(), event.NewText(kubelet.LineText(*produceAs, 0, sent), nil)); err != nil {
				return err
			}
			sent++
		}
		return nil
	}, func() error { return nil })
	closing, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	err = errors.Join(err, p.Close(closing))
	fmt.Println(sent)
	return err
}

// A report is what a producer's process uses.
type report struct{ LiveHeap, Goroutines, Descriptors int }

func writeReport(w io.Writer) error {
	runtime.GC()
	runtime.GC() // a sync.Pool keeps what is idle through one collection
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(report{int(memory.HeapAlloc), runtime.NumGoroutine(), len(open)})
}

// A producerProcess runs produce. It is a process of its own so that its heap holds
// nothing of the test's, and a small leak in the SDK can show.
type producerProcess struct {
	name      string
	cmd       *exec.Cmd
	requests  io.WriteCloser
	responses *json.Decoder
}

func startProducer(t *testing.T, name string, first, second *node) *producerProcess {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-produce-as", name, "-produce-to", first.addr()+" "+second.addr(), "-rate", fmt.Sprint(*rate))
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, agentproc.KillWithParent()
	requests, err := cmd.StdinPipe()
	require.NoError(t, err)
	responses, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return &producerProcess{name, cmd, requests, json.NewDecoder(responses)}
}

func (p *producerProcess) sample(_ context.Context, u usage) error {
	var r report
	_, err := fmt.Fprintln(p.requests)
	if err := errors.Join(err, p.responses.Decode(&r)); err != nil {
		return err
	}
	u.add(liveHeap, float64(r.LiveHeap)/1e3)
	u.add(goroutines, float64(r.Goroutines))
	u.add(descriptors, float64(r.Descriptors))
	return nil
}

// stop returns what the producer sent, once an agent has acknowledged all of it.
func (p *producerProcess) stop() (map[stream]int, error) {
	var sent int
	err := errors.Join(p.requests.Close(), p.responses.Decode(&sent), p.cmd.Wait())
	return map[stream]int{{p.name, 0}: sent}, err
}
