package kerberos

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"example.com/millrace/contrib/kerberos/krb5"
)

// tickets caches a ticket for each service, so that reconnecting needs no KDC.
type tickets struct {
	fetch func(service string) (*krb5.Ticket, error)

	mu       sync.Mutex // guards requests
	requests map[string]*ticketRequest
}

// A ticketRequest is shared by the connections that need its result.
type ticketRequest struct {
	done chan struct{} // closed once the fields below are set, under tickets.mu

	ticket    *krb5.Ticket
	err       error
	replaceAt time.Time
}

func newTickets(fetch func(service string) (*krb5.Ticket, error)) *tickets {
	return &tickets{fetch: fetch, requests: map[string]*ticketRequest{}}
}

func (t *tickets) get(ctx context.Context, service string) (*krb5.Ticket, error) {
	request := t.request(service)
	select {
	case <-request.done:
		return request.ticket, request.err
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the KDC's ticket for %s: %w", service, ctx.Err())
	}
}

func (t *tickets) request(service string) *ticketRequest {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now().Round(0) // the wall clock, which goes on while the machine is suspended
	if request := t.requests[service]; request != nil && !request.stale(now) {
		return request
	}
	maps.DeleteFunc(t.requests, func(_ string, r *ticketRequest) bool { return r.stale(now) }) // hosts come and go
	request := &ticketRequest{done: make(chan struct{})}
	t.requests[service] = request
	go func() { // ends by the library's timeouts, since it takes no context
		ticket, err := t.fetch(service)
		t.mu.Lock()
		defer t.mu.Unlock()
		request.ticket, request.err = ticket, err
		if err == nil {
			request.replaceAt = now.Add(ticket.Lifetime / 10 * 9)
		}
		close(request.done)
	}()
	return request
}

func (r *ticketRequest) stale(now time.Time) bool {
	return r.err != nil || r.ticket != nil && !now.Before(r.replaceAt)
}

// forget makes the next connection get a new ticket, unless another already has.
func (t *tickets) forget(service string, ticket *krb5.Ticket) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if request := t.requests[service]; request != nil && request.ticket == ticket {
		delete(t.requests, service)
	}
}
