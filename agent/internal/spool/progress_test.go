package spool

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

// ack gives the outcome of held batches, by their numbers, and lets 100 ms pass.
func (r *rig) ack(outcome error, batches ...int) {
	for _, i := range batches {
		r.acks[i](outcome)
	}
	time.Sleep(100 * time.Millisecond)
}

// kill leaves the tracker directory as it is now, and forgets the rest.
func (r *rig) kill() {
	synctest.Wait()
	if r.spool != nil {
		r.spool.stopFinishing()
		r.spool.stopSaving()
		require.NoError(r.t, r.spool.watched.close())
		require.NoError(r.t, r.spool.tracker.unlock())
	}
	r.spool, r.closed, r.acks = nil, nil, nil
}

func TestOnlySafeFilesAreFinishedAndOthersAreReadMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.holdsAcks = true
		r.write("a", "1\n2\n")
		r.write("b", "3\n")
		r.expect(Backlog{}, "1", "2", "3")
		r.expect(Backlog{})

		r.ack(nil, 1, 2)
		assert.FileExists(t, r.path("a"))
		assert.FileExists(t, r.path("b.COMPLETED"))
		r.ack(nil, 0)
		assert.FileExists(t, r.path("a.COMPLETED"))
	})
}

func TestANewProcessResumesAtTheSafePosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.holdsAcks = true
		r.write("a", "1\n2\n3\n4\n")
		r.write("empty", "")
		r.expect(Backlog{}, "1", "2", "3", "4", "")
		r.ack(nil, 0, 2)
		r.kill()
		r.expect(Backlog{}, "2", "3", "4", "")
	})
}

func TestPositionsAreSavedAndFilesFinishedWhileTheChannelIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.holdsAcks = true
		r.write("a", "1\n")
		r.write("b", "2\n3\n")
		r.onPut = func() error {
			if len(r.acks) < 2 {
				return nil
			}
			r.ack(nil, 0, 1)
			assert.FileExists(t, r.path("a.COMPLETED"))
			saved, err := os.ReadFile(r.path(trackerName))
			require.NoError(t, err)
			assert.Contains(t, string(saved), `"files":{"b":{"format":"line","offset":2,`)
			return errStop
		}
		r.expect(Backlog{}, "1", "2")
	})
}

func TestCloseSavesTheLastAcknowledgements(t *testing.T) {
	r := newRig(t)
	r.holdsAcks = true
	r.write("a", "1\n")
	r.write("b", "2\n3\n")
	r.expect(Backlog{}, "1", "2", "3")
	r.acks[0](nil)
	r.acks[1](nil)
	r.close()
	assert.FileExists(t, r.path("a.COMPLETED"))
	r.expect(Backlog{}, "3")
}

func TestAReloadResumesAtTheReadPosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.holdsAcks, r.reloads = true, true
		r.write("a", "1\n")
		r.write("b", "2\n3\n")
		r.stopAfter(2)
		r.expect(Backlog{}, "1", "2")
		r.close()
		r.ack(nil, 0)
		r.expect(Backlog{}, "3")
		assert.FileExists(t, r.path("a.COMPLETED"))
		r.ack(nil, 2)
		assert.FileExists(t, r.path("b"))
		r.ack(nil, 1)
		assert.FileExists(t, r.path("b.COMPLETED"))
	})
}

func TestADiscardedBatchGoesBackToTheSafePosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.holdsAcks = true
		r.write("a", "1\n2\n3\n")
		r.expect(Backlog{}, "1", "2", "3")
		r.ack(nil, 0)
		r.ack(component.ErrDiscarded, 1)
		r.expect(Backlog{}, "2", "3")
		r.ack(nil, 2, 3)
		assert.FileExists(t, r.path("a"), "an acknowledgement from before does not count")
		r.ack(nil, 4)
		assert.FileExists(t, r.path("a.COMPLETED"))
	})
}

func TestAcknowledgementsForAReplacedFileDoNotFinishTheNewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Delete, r.holdsAcks = true, true
		r.write("a", "old\n")
		r.expect(Backlog{}, "old")
		r.write("a", "new\n")
		r.expect(Backlog{}, "new")
		r.ack(nil, 0)
		r.kill()
		r.expect(Backlog{}, "new")
	})
}

func TestAPutThatPanicsIsMadeAgain(t *testing.T) {
	r := newRig(t)
	r.reloads = true
	r.write("a", "1\n")
	r.onPut = func() error { panic("in a channel") }
	require.Panics(t, func() { r.drain() })
	r.close()
	r.onPut = nil
	r.expect(Backlog{}, "1")
	assert.FileExists(t, r.path("a.COMPLETED"))
}

// Each run mixes new files, slow writers, late and discarded acknowledgements,
// reloads and kills. Every line must be in a batch that became safe, and without
// a kill or a discard it must be put only once.
func TestNoLineIsLostInAnyOrderOfEvents(t *testing.T) {
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			m := &model{rig: newRig(t), random: rand.New(rand.NewPCG(seed, 0)), safe: map[string]bool{}, hasFaults: seed%2 == 1}
			m.Delete, m.Markers, m.holdsAcks, m.reloads = seed%3 == 1, seed%3 == 2, true, true
			m.hideWriters()
			for range 50 {
				m.step()
			}
			m.onPut = nil
			for range 3 {
				time.Sleep(time.Minute)
				m.read()
				for len(m.held) > 0 {
					m.acknowledge(nil)
				}
			}
			for _, line := range m.written {
				require.True(t, m.safe[line], "seed %d lost %s", seed, line)
			}
			if !m.hasFaults {
				require.Len(t, m.events, len(m.written), "seed %d", seed)
			}
			require.Empty(t, m.losses(), "seed %d", seed)
		})
	}
}

type model struct {
	*rig
	random    *rand.Rand
	hasFaults bool
	writers   []*os.File
	written   []string
	held      []string // the line in each batch of rig.acks
	safe      map[string]bool
}

func (m *model) step() {
	switch choice := m.random.IntN(12); {
	case choice < 3:
		m.append()
	case choice < 6:
		m.stopAfter(m.random.IntN(8))
		m.read()
	case choice < 9:
		for range m.random.IntN(len(m.held) + 1) {
			m.acknowledge(nil)
		}
	case choice == 9:
		m.close()
	case m.hasFaults && choice == 10 && len(m.held) > 0:
		m.acknowledge(component.ErrDiscarded)
	case m.hasFaults:
		m.kill()
		m.held = nil
	}
	time.Sleep(time.Duration(m.random.IntN(3)) * 700 * time.Millisecond)
	synctest.Wait()
}

func (m *model) append() {
	i := m.random.IntN(len(m.writers) + 1)
	if i == len(m.writers) {
		file, _ := m.writeSlowly(fmt.Sprint(i))
		m.writers = append(m.writers, file)
	}
	first := len(m.written)
	for range 1 + m.random.IntN(3) {
		m.written = append(m.written, fmt.Sprint("line", len(m.written)))
	}
	_, err := m.writers[i].WriteString(strings.Join(m.written[first:], "\n") + "\n")
	require.NoError(m.t, err)
}

func (m *model) read() {
	bodies, _ := m.drain()
	m.held = append(m.held, bodies...)
}

func (m *model) acknowledge(outcome error) {
	i := m.random.IntN(len(m.held))
	if outcome == nil {
		m.safe[m.held[i]] = true
	}
	m.acks[i](outcome)
	m.acks, m.held = slices.Delete(m.acks, i, i+1), slices.Delete(m.held, i, i+1)
}
