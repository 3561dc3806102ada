package agent_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/hdfs"
	"example.com/millrace/agent/internal/s3/s3test"
	"example.com/millrace/agent/serializer"
	"example.com/millrace/event"
)

// A fakeStore holds dead letters in memory.
type fakeStore struct {
	mu    sync.Mutex
	files map[string]string
	added int
	err   error
}

func (s *fakeStore) Add(_ context.Context, lines *io.SectionReader) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return "", s.err
	}
	text, err := io.ReadAll(lines)
	s.added++
	s.files[strconv.Itoa(s.added)] = string(text)
	return "there", err
}

func (s *fakeStore) ReadAll(_ context.Context, w io.Writer) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.Sorted(maps.Keys(s.files))
	for _, name := range names {
		fmt.Fprint(w, s.files[name])
	}
	return names, s.err
}

func (s *fakeStore) Remove(_ context.Context, names []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.files, func(name, _ string) bool { return slices.Contains(names, name) })
	return nil
}

func (s *fakeStore) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

func (s *fakeStore) count() (files, lines int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range s.files {
		lines += strings.Count(text, "\n")
	}
	return len(s.files), lines
}

type keepingPart struct {
	part
	store *fakeStore
}

func (p *keepingPart) DeadLetters() component.DeadLetterStore { return p.store }

func startKeeping(t *testing.T, more string) (*harness, *fakeStore) {
	t.Helper()
	r, store := newHarness(t, oneLine+"sinks.k.type = keeping\n"+more), &fakeStore{files: map[string]string{}}
	r.config.Registry.Sinks.Add("keeping", func() component.Sink { return &keepingPart{part{harness: r}, store} })
	r.fake("k").onWrite.set(refusing("bad"))
	r.start()
	return r, store
}

func TestDeadLettersReachTheDestinationBeforeTheCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, store := startKeeping(t, "")
		store.fail(errDown)
		r.put("good", "bad")
		pass(time.Minute)
		assert.Equal(t, 2, r.held("c"))
		assert.NotContains(t, r.Status().Problems()[0].NextStep, "disk", "the advice is for the destination")
		store.fail(nil)
		pass(time.Second)
		_, lines := store.count()
		assert.Equal(t, 1, lines)
		assert.EqualValues(t, 1, r.Status().DeadLetters.AtDestinations)
		assert.Zero(t, r.held("c"))
		assert.Equal(t, []string{"good"}, r.fake("k").bodies())
		assert.NoFileExists(t, r.deadLetterFile())
	})
}

func TestSteadyDeadLettersShareFilesWithoutDelayingOtherEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, store := startKeeping(t, "")
		for range 100 {
			r.put("bad")
			r.put("good")
		}
		assert.Equal(t, 95, r.held("c"))
		pass(10 * time.Second)
		assert.Zero(t, r.held("c"))
		r.put("bad")
		require.NoError(t, r.stop())
		files, lines := store.count()
		assert.Equal(t, 7, files)
		assert.Equal(t, 101, lines)
	})
}

func TestHeldDeadLettersNeverBlockASmallChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := startKeeping(t, "channels.c.capacity = 10")
		began := time.Now()
		for range 100 {
			r.put("bad")
		}
		assert.Zero(t, time.Since(began))
	})
}

func TestDeadLettersThatTheDestinationForbidsGoToTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, store := startKeeping(t, "")
		r.put("bad")
		store.fail(fs.ErrPermission)
		r.put("bad")
		assert.Len(t, r.deadLetters(), 1)

		store.fail(nil)
		r.fake("k").onWrite.clear()
		report, err := r.Replay(t.Context(), agent.ReplayOptions{})
		require.NoError(t, err)
		assert.Equal(t, []agent.ComponentReplay{{Name: "k", Letters: 2, Delivered: 2}}, report.Sinks)
		assert.Empty(t, store.files)
	})
}

func TestAFailedReplayLeavesTheRestAtTheDestination(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, store := startKeeping(t, "sinks.k.batchSize = 1")
		r.put("bad", "bad", "bad")
		k := r.fake("k")
		k.onWrite.set(func(context.Context, []event.Event) error {
			k.goDown()
			return nil
		})
		_, err := r.Replay(t.Context(), agent.ReplayOptions{})
		require.ErrorIs(t, err, errDown)
		_, lines := store.count()
		assert.Equal(t, 2, lines)
	})
}

func TestDeadLettersInS3AreReplayedFromAnEmptyDisk(t *testing.T) {
	store, endpoint := s3test.Start(t)
	conf := oneLine + "sinks.k.type = hdfs\nsinks.k.hdfs.fileType = DataStream\nsinks.k.fs.s3a.endpoint = " + endpoint + "\n"
	r := newHarness(t, conf+"sinks.k.hdfs.path = s3a://lake/logs/%Y")
	r.config.Registry.Sinks = append(r.config.Registry.Sinks, hdfs.SinkType())
	r.config.Registry.Serializers = serializer.Types()
	r.load()
	r.run()
	require.NoError(t, r.Put(t.Context(), "r", texts("undated")...))
	require.NoError(t, r.stop())
	require.Regexp(t, `^\[logs/_millrace/dead-letters/a\.k/[^/ ]+\.jsonl]$`, fmt.Sprint(slices.Collect(maps.Keys(store.Objects()))))

	require.NoError(t, os.RemoveAll(r.config.StateDir))
	_, err := agent.Replay(t.Context(), r.config, agent.ReplayOptions{})
	require.ErrorContains(t, err, "timestamp")
	require.Len(t, store.Objects(), 1)

	r.write(conf + "sinks.k.hdfs.path = s3a://lake/logs/all%{none}")
	store.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		s3test.Refuse(w, http.StatusForbidden, "AccessDenied")
	})
	_, err = agent.Replay(t.Context(), r.config, agent.ReplayOptions{})
	require.ErrorIs(t, err, fs.ErrPermission)
	store.Inject(nil)
	_, err = agent.Replay(t.Context(), r.config, agent.ReplayOptions{})
	require.NoError(t, err)
	require.Len(t, store.Objects(), 1)
	for key, object := range store.Objects() {
		assert.Contains(t, key, "logs/all/FlumeData")
		assert.Equal(t, "undated\n", string(object.Data))
	}
}
