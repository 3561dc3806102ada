package kerberos

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/contrib/kerberos/krb5"
)

func TestATicketIsReplacedBeforeItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var outage error
		cache := newTickets(func(string) (*krb5.Ticket, error) { return &krb5.Ticket{Lifetime: time.Hour}, outage })
		get := func() *krb5.Ticket {
			ticket, err := cache.get(t.Context(), "flume")
			require.ErrorIs(t, err, outage)
			return ticket
		}
		first := get()
		time.Sleep(50 * time.Minute)
		require.Same(t, first, get())
		time.Sleep(9 * time.Minute)
		outage = errors.New("the KDC is down")
		get()
		outage = nil
		second := get()
		require.NotSame(t, first, second)

		cache.forget("flume", first)
		require.Same(t, second, get())
		cache.forget("flume", second)
		require.NotSame(t, second, get())
	})
}

func TestASlowKDCIsAskedOnceAndDelaysNobodyPastTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := 0
		cache := newTickets(func(string) (*krb5.Ticket, error) {
			requests++
			time.Sleep(5 * time.Second)
			return &krb5.Ticket{Lifetime: time.Hour}, nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := cache.get(ctx, "flume")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = cache.get(t.Context(), "flume")
		require.NoError(t, err)
		require.Equal(t, 1, requests)
	})
}
