package kafka_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/kafka"
	"example.com/millrace/event"
)

func openChannel(t *testing.T, c *cluster, lines ...string) *builtComponent[component.Channel] {
	t.Helper()
	p := build(t, kafka.ChannelType(), c, append([]string{"kafka.topic = logs", fastHeartbeat}, lines...)...)
	require.NoError(t, p.it.Open(t.Context()))
	t.Cleanup(func() { assert.NoError(t, p.it.Close(context.Background())) })
	return p
}

func put(t *testing.T, to component.Channel, events ...event.Event) error {
	t.Helper()
	return to.Put(t.Context(), events, component.SizeOf(events), nil)
}

// A waitingConsumer is a consumer that can wait for events.
type waitingConsumer struct {
	component.Consumer
	t    *testing.T
	wake chan struct{}
}

func newWaitingConsumer(t *testing.T, from component.Channel) *waitingConsumer {
	t.Helper()
	d := &waitingConsumer{t: t, wake: make(chan struct{}, 1)}
	var err error
	d.Consumer, err = from.NewConsumer(d.wake)
	require.NoError(t, err)
	return d
}

func (d *waitingConsumer) take(n int) (events []event.Event) {
	d.t.Helper()
	for len(events) < n {
		batch, err := d.Take(n-len(events), math.MaxInt)
		require.NoError(d.t, err)
		if events = append(events, batch...); len(batch) > 0 {
			continue
		}
		select {
		case <-d.wake:
		case <-time.After(testTimeout):
			require.FailNow(d.t, "no events came")
		}
	}
	return events
}

func TestAChannelKeepsWhatIsNotCommitted(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	p := openChannel(t, c)
	require.NoError(t, put(t, p.it, eventsOf(numbered(0, 9)...)...))
	assert.Equal(t, component.Fill{Durable: true}, p.it.Fill())

	first, second := newWaitingConsumer(t, p.it), newWaitingConsumer(t, p.it)
	assert.Equal(t, numbered(0, 3), bodiesOf(first.take(3)))
	require.NoError(t, first.Commit())
	assert.Equal(t, numbered(3, 6), bodiesOf(first.take(3)))
	assert.Equal(t, numbered(6, 9), bodiesOf(second.take(3)))
	require.NoError(t, second.Commit())
	first.Rollback()
	assert.Equal(t, numbered(3, 5), bodiesOf(second.take(2)))
	assert.EqualValues(t, 3, p.counters.Counter("RollbackCount").Load())

	require.NoError(t, p.it.Close(context.Background()))
	assert.Equal(t, 3, c.committed())
	_, err := first.Take(1, 1)
	require.ErrorIs(t, err, component.ErrClosed)
	require.ErrorIs(t, put(t, p.it, event.Event{}), component.ErrClosed)
	first.Close()
	second.Close()

	require.NoError(t, p.it.Open(t.Context()))
	assert.Equal(t, numbered(3, 6), bodiesOf(newWaitingConsumer(t, p.it).take(3)))
}

func TestWithoutFlumesFormatOnlyTheKeyHeaderSurvives(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	channel := openChannel(t, c, "parseAsFlumeEvent = false").it
	require.NoError(t, put(t, channel, event.NewText("body", map[string]string{"key": "k", "host": "h"})))
	assert.Equal(t, []string{"body"}, c.values("logs"))
	assert.Equal(t, []event.Event{withHeader("body", "key", "k")}, newWaitingConsumer(t, channel).take(1))
}

func TestOnlyAChannelWithASinkIsInTheGroup(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(2, "logs"))
	writing, reading := openChannel(t, c).it, openChannel(t, c).it
	passing := newWaitingConsumer(t, writing)
	c.awaitMembers(1)
	passing.Close()
	for _, body := range numbered(0, 4) {
		require.NoError(t, put(t, writing, event.NewText(body, nil)))
	}
	assert.ElementsMatch(t, numbered(0, 4), bodiesOf(newWaitingConsumer(t, reading).take(4)))
	c.awaitMembers(1)
}

func TestAChannelRejoinsItsGroupForANewSink(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	channel := openChannel(t, c).it
	for i, body := range numbered(0, 6) {
		require.NoError(t, put(t, channel, event.NewText(body, nil)))
		sink := newWaitingConsumer(t, channel)
		assert.Equal(t, []string{body}, bodiesOf(sink.take(1)))
		require.NoError(t, sink.Commit())
		sink.Close()
		if i%2 == 0 { // otherwise the next sink arrives while the channel is leaving
			eventually(t, "it leaves the group", func() bool { return len(c.GroupInfo("flume").Members) == 0 })
		}
	}
}

func TestATakeThatOutlastsARebalanceIsDeliveredAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	const shortRebalance, instance = "kafka.consumer.max.poll.interval.ms = 1000", "kafka.consumer.group.instance.id = "
	slow, other := openChannel(t, c, shortRebalance, instance+"2").it, openChannel(t, c, shortRebalance, instance+"1").it
	require.NoError(t, put(t, slow, eventsOf("a", "b")...))
	held := newWaitingConsumer(t, slow)
	held.take(1)
	assert.Equal(t, []string{"a", "b"}, bodiesOf(newWaitingConsumer(t, other).take(2)))
	require.NoError(t, held.Commit())
	require.NoError(t, slow.Close(context.Background()))
	assert.Zero(t, c.committed())
}

func TestDetachedTakesAreFetchedAgainAfterARollback(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	channel := openChannel(t, c, "kafka.consumer.max.partition.fetch.bytes = 1").it
	for i := range 5 {
		require.NoError(t, put(t, channel, eventsOf(numbered(2*i, 2*i+2)...)...))
	}
	first, second := newWaitingConsumer(t, channel), newWaitingConsumer(t, channel)
	var late []component.Transaction
	for range 3 {
		first.take(3)
		late = append(late, first.Detach())
	}
	require.NoError(t, late[1].Commit())
	late[2].Rollback()
	first.Close()
	assert.Equal(t, []string{"0", "1", "2", "6", "7", "8", "9"}, bodiesOf(second.take(7)))
	require.NoError(t, second.Commit())
	c.awaitCommitted(t, 10)
}

func TestConcurrentPutsGetSeparateResults(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	require.NoError(t, c.CreateTopic("logs", 1, map[string]string{"max.message.bytes": "2000"}))
	channel := openChannel(t, c, "parseAsFlumeEvent = false", "partitionIdHeader = p").it
	var all sync.WaitGroup
	for _, body := range numbered(0, 30) {
		all.Go(func() { assert.NoError(t, put(t, channel, event.NewText(body, nil))) })
		all.Go(func() {
			assert.ErrorIs(t, put(t, channel, event.NewText(body+strings.Repeat("x", 3000), nil)), component.ErrNeverFits)
			assert.ErrorIs(t, put(t, channel, event.NewText("beside", nil), withHeader("", "p", "5")), component.ErrNeverFits)
		})
	}
	all.Wait()
	assert.ElementsMatch(t, numbered(0, 30), c.values("logs"))
}

func TestARefusedEventsNeighboursAreRepeatedAtMostOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	require.NoError(t, c.CreateTopic("small", 1, map[string]string{"max.message.bytes": "2000"}))
	large := strings.Repeat("x", 5000)
	c.fill("logs", slices.Insert(numbered(0, 99), 49, large)...)
	a := startAgent(t, readLogs(c, fromStart), kafkaAt("channels.mid", c, "kafka.topic = small", "parseAsFlumeEvent = false"), "sinks =")
	a.awaitCount("in", "EventAcceptedCount", 100)
	times := map[string]int{}
	for _, value := range c.values("small") {
		times[value]++
		assert.LessOrEqual(t, times[value], 2)
	}
	assert.Len(t, times, 99)
	assert.Contains(t, a.deadLetters(), large)
}

func TestAnIdleChannelNoticesTheBrokersGoAndComeBack(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.goDown()
	health := openChannel(t, c).health
	eventually(t, "it reports the outage", func() bool { return len(health.Conditions()) > 0 })
	c.comeBack()
	eventually(t, "it recovers", func() bool { return len(health.Conditions()) == 0 })
}
