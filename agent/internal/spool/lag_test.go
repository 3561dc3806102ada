package spool

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestANewFileIsLagOnlyWhileTheReaderIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.open()
		defer r.close()
		meter := lagMeter{spool: r.spool}
		r.write("a", "a\n")
		r.onPut = func() error {
			before := meter.measure(t.Context()).Unread
			r.write("b", "second\n")
			time.Sleep(staleListing)
			assert.EqualValues(t, len("second\n"), meter.measure(t.Context()).Unread-before)
			return nil
		}
		r.expect(Backlog{}, "a")

		time.Sleep(time.Minute)
		assert.Zero(t, meter.measure(t.Context()).Unread, "it waits for the next poll")
	})
}
