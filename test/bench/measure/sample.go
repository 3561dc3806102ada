// Package measure takes and summarizes the benchmark's measurements: rates, CPU
// time and memory. It knows nothing of agents or suites.
package measure

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Sample is one measurement, or the medians of several. Zero means unknown.
type Sample struct {
	Events              int64
	Rate                float64 // events a second
	P50, P99            float64 // nanoseconds a call
	CPU, Memory         float64 // of the measured process: nanoseconds an event, and peak resident bytes
	ServerMemory        float64 // peak resident bytes of the server, when the measured process is a client
	StartUp, IdleMemory float64 // nanoseconds, and resident bytes
	Note                string
}

// A Trial takes one measurement.
type Trial func(context.Context) (Sample, error)

// NewSample returns the rate and the CPU time for each event.
func NewSample(events int64, elapsed, cpu time.Duration) Sample {
	return Sample{Events: events, Rate: float64(events) / elapsed.Seconds(), CPU: float64(cpu) / float64(events)}
}

// Medians takes the median of each figure separately.
func Medians(samples []Sample) Sample {
	figures := func(s *Sample) []*float64 {
		return []*float64{&s.Rate, &s.P50, &s.P99, &s.CPU, &s.Memory, &s.ServerMemory, &s.StartUp, &s.IdleMemory}
	}
	medians := Sample{Note: samples[0].Note}
	for i, figure := range figures(&medians) {
		var values []float64
		for _, s := range samples {
			values = append(values, *figures(&s)[i])
		}
		*figure = Median(values)
	}
	return medians
}

// Median returns the middle value, or the mean of the middle two.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Concurrently runs n calls of caller at the same time, and joins their errors.
func Concurrently(n int, caller func(i int) error) error {
	errs := make([]error, n)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { errs[i] = caller(i) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// Repeat has callers make one call after another for d, and returns the number of
// calls. The calls are numbered from 1, across all callers.
func Repeat(d time.Duration, callers int, call func(caller int, n int64) error) (int64, error) {
	var calls atomic.Int64
	begin := time.Now()
	err := Concurrently(callers, func(caller int) error {
		for time.Since(begin) < d {
			if err := call(caller, calls.Add(1)); err != nil {
				return err
			}
		}
		return nil
	})
	return calls.Load(), err
}
