// Package httpsink delivers events in HTTP requests, for every sink that does.
//
// A sink embeds [Sink], declares its SharedKeys, and calls [Sink.Init] with a [Format]. The
// package then bounds and compresses requests, keeps several in flight, fails over between
// endpoints, and splits a refused request until the bad event is alone.
package httpsink

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/connections"
	"example.com/millrace/agent/internal/eventset"
	"example.com/millrace/config"
	"example.com/millrace/internal/pace"
	"example.com/millrace/orderselector"
)

// inFlightGrace is the fraction of the stop timeout that a batch may use to finish. A
// cancelled request may have been delivered, and would then be repeated.
const inFlightGrace = 0.75

// Options say where requests go, and what they hold.
type Options struct {
	Format Format
	// Endpoints come from [ParseEndpoint], and are used round-robin.
	Endpoints []*url.URL
	// Path and Query are added to each endpoint's own, unless its path already ends with Path.
	Path, Query string
	// Header is sent with every request. The user's headers replace its values.
	Header http.Header
	// GRPC makes each request a unary call: one prefixed message, over HTTP/2.
	GRPC bool
}

// A Sink has every method of a [component.Sink] but Keys. It is also a [component.Syncer]
// and a [component.Prober].
type Sink struct {
	settings
	options    Options
	header     http.Header
	secrets    *strings.Replacer
	tlsConfig  func() *tls.Config // nil without TLS
	counts     connections.Counts
	endpoints  []*endpoint
	selector   *orderselector.OrderSelector[*endpoint]
	health     *component.Health
	goroutines *component.Goroutines
	empty      *atomic.Int64
	lastBatch  time.Time

	encoding  sync.Mutex // held during Format.Encode
	sizeLimit atomic.Pointer[sizeLimit]
	// stored keeps a lasting fault, such as one forbidden index among several, from
	// duplicating the batch's other events at every retry.
	stored eventset.Set
	// refusing is whether the destination has refused an event, and accepted none since.
	refusing atomic.Bool

	reporting   sync.Mutex // guards endpointErr, and the condition made from it
	endpointErr error

	// These are for the batches that are delivered in the background.
	slots      background.Semaphore
	inFlight   sync.WaitGroup
	background context.Context
	stop       context.CancelCauseFunc
	failure    atomic.Pointer[error]
}

// Init is for the sink's Configure method.
func (s *Sink) Init(setup *component.Setup, options Options) error {
	s.options, s.health, s.goroutines = options, setup.Health, setup.Goroutines
	s.empty = setup.Counters.Counter("EmptyEventCount")
	s.slots = make(background.Semaphore, s.maxInFlight)

	scheme := options.Endpoints[0].Scheme
	if slices.ContainsFunc(options.Endpoints, func(u *url.URL) bool { return u.Scheme != scheme }) {
		return &config.ConfigError{Key: KeyEndpoint, Want: "URLs that all use https, or all http"}
	}
	var headerErr, tlsErr error
	s.header, headerErr = s.buildHeader()
	s.tlsConfig, tlsErr = s.tls.ForURL(setup, KeyEndpoint, scheme == "https")
	if err := errors.Join(headerErr, tlsErr); err != nil {
		return err
	}
	s.secrets, s.counts = s.newMasker(), connections.NewCounts(setup.Counters)
	for _, address := range options.Endpoints {
		proxy, err := proxyFor(address, setup.Defines)
		if err != nil {
			return &config.ConfigError{Key: KeyEndpoint, Err: err}
		}
		s.endpoints = append(s.endpoints, s.newEndpoint(address, s.newTransport(proxy)))
	}
	s.selector = orderselector.NewRoundRobin(s.endpoints, orderselector.Backoff{ResetOnSuccess: true})
	return nil
}

// SetTransport replaces the network, for a test.
func (s *Sink) SetTransport(transport http.RoundTripper) {
	for _, e := range s.endpoints {
		e.client.Transport = transport
	}
}

// BatchSize implements [component.Batcher].
func (s *Sink) BatchSize() int { return s.batchSize }

// Open connects to nothing: the first request does.
func (s *Sink) Open(context.Context) error {
	s.background, s.stop = context.WithCancelCause(context.Background())
	s.failure.Store(nil)
	return nil
}

// Write returns once the batch is delivered or, if maxInFlight is above 1, in flight.
func (s *Sink) Write(ctx context.Context, batch *component.Batch) error {
	s.waitForInterval(ctx, batch)
	d := s.newDelivery(batch)
	if s.maxInFlight == 1 {
		err := d.run(ctx)
		if err == nil {
			// This commits it now, so that the failure of a later batch does not repeat it.
			batch.Defer()(nil)
		}
		return err
	}

	waiting, cancel := component.Outlive(ctx, inFlightGrace)
	defer cancel()
	if err := s.slots.Acquire(waiting); err != nil {
		return context.Cause(waiting)
	}
	d.pending = slices.Clone(d.pending) // the agent reuses batch.Events
	finish, delivering := batch.Defer(), s.background
	s.goroutines.Go(&s.inFlight, func() {
		defer s.slots.Release()
		err := d.run(delivering)
		if err != nil {
			s.failure.CompareAndSwap(nil, &err)
		}
		finish(err)
	})
	return nil
}

// waitForInterval delays a small batch, while the next one grows in the channel.
func (s *Sink) waitForInterval(ctx context.Context, batch *component.Batch) {
	if s.minInterval == 0 {
		return
	}
	if len(batch.Events) < s.batchSize && component.SizeOf(batch.Events).Bytes < min(s.maxBatchBytes, defaultMaxBatchBytes) {
		pace.Sleep(ctx, time.Until(s.lastBatch.Add(s.minInterval)))
	}
	s.lastBatch = time.Now()
}

// Sync waits for the batches in flight.
func (s *Sink) Sync(ctx context.Context) error {
	stop := s.stop
	unwatch := context.AfterFunc(ctx, func() { stop(context.Cause(ctx)) })
	s.inFlight.Wait()
	if !unwatch() {
		// A reload may keep the sink open.
		s.background, s.stop = context.WithCancelCause(context.Background())
	}
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Close lets the batches in flight finish if they can, so that they are not sent again.
func (s *Sink) Close(ctx context.Context) error {
	deadline, _ := ctx.Deadline()
	s.stop(&component.Stopping{Deadline: cmp.Or(deadline, time.Now().Add(s.requestTimeout))})
	s.inFlight.Wait()
	for _, e := range s.endpoints {
		e.client.CloseIdleConnections()
	}
	return nil
}
