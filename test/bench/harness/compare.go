package harness

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
)

// A Contender is one column of a comparison.
type Contender struct {
	Name   string
	Java   bool
	Launch Launcher // set by [Harness.Agents]
}

// A Preparer sets a contender up, and returns its trial, or nil if the contender does not apply.
// What it starts through the harness lasts until the comparison ends.
type Preparer func(context.Context, *Harness, Contender) (measure.Trial, error)

// Agents returns Flume's agent, unless Java is excluded, and Millrace's.
func (h *Harness) Agents(jvmOptions ...string) []Contender {
	ours := Contender{Name: "Millrace", Launch: h.MillraceLauncher()}
	if !h.Java {
		return []Contender{ours}
	}
	return []Contender{{Name: "Java", Java: true, Launch: h.javaLauncher(jvmOptions...)}, ours}
}

// Alternate measures the contenders in turns, so that noise affects them all, and returns their medians by name.
func (h *Harness) Alternate(ctx context.Context, contenders []Contender, prepare Preparer) (map[string]measure.Sample, error) {
	h = h.Scope()
	defer h.Close()
	trials := make([]measure.Trial, len(contenders))
	for i, who := range contenders {
		var err error
		if trials[i], err = prepare(ctx, h, who); err != nil {
			return nil, fmt.Errorf("%s: %w", who.Name, err)
		}
	}
	samples := map[string][]measure.Sample{}
	for range h.Rounds {
		for i, who := range contenders {
			if trials[i] == nil {
				continue
			}
			s, err := trials[i](ctx)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", who.Name, err)
			}
			samples[who.Name] = append(samples[who.Name], s)
			if who.Java {
				time.Sleep(h.Duration / 10) // for the JVM to finish collecting and compiling
			}
		}
	}
	medians := map[string]measure.Sample{}
	for name, all := range samples {
		medians[name] = measure.Medians(all)
	}
	return medians, nil
}

// Compare is [Harness.Alternate] for the contenders of [Harness.Agents]. It returns one row of a table.
func (h *Harness) Compare(ctx context.Context, title string, agents []Contender, prepare Preparer) (report.Pair, error) {
	log.Print("  ", title)
	medians, err := h.Alternate(ctx, agents, prepare)
	if err != nil {
		return report.Pair{}, fmt.Errorf("%s: %w", title, err)
	}
	return report.Pair{Title: title, Java: medians["Java"], Millrace: medians["Millrace"]}, nil
}

// A Client sends to the server at addr, and returns its own measurement.
type Client func(ctx context.Context, addr string) (measure.Sample, error)

// A Server receives the events of one measurement.
type Server struct {
	Addr string
	// Finish must be called once. It returns the events received and the peak memory.
	Finish func() (measure.Sample, error)
}

// A ServerStarter provides a server for one measurement.
type ServerStarter func(context.Context, *Harness, workload.Cell) (Server, error)

// Trial runs a client against a server, and fails unless their counts agree.
func (h *Harness) Trial(c workload.Cell, send Client, start ServerStarter) measure.Trial {
	return func(ctx context.Context) (measure.Sample, error) {
		h := h.Scope()
		defer h.Close()
		server, err := start(ctx, h, c)
		if err != nil {
			return measure.Sample{}, err
		}
		sent, sendErr := send(ctx, server.Addr)
		received, finishErr := server.Finish()
		if err := errors.Join(sendErr, finishErr); err != nil {
			return measure.Sample{}, err
		}
		sent.ServerMemory = received.Memory
		return sent, measure.CheckCounts(sent.Events, received.Events)
	}
}
